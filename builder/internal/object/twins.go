package object

// SplitTwins sets apart each hook that shares its name with an ordinary object of its component, or with an earlier hook.
// Helm takes such a pair, since the two exist at different times. A kustomization does not.
func SplitTwins(objects []*Object) (rest, twins []*Object) {
	type key struct {
		ID
		component string
	}
	isHook, taken := make([]bool, len(objects)), map[key]bool{}
	for i, o := range objects {
		isHook[i] = o.IsHook()
		if !isHook[i] {
			taken[key{o.ID(), o.Component}] = true
		}
	}
	for i, o := range objects {
		if !isHook[i] {
			rest = append(rest, o)
		} else if k := (key{o.ID(), o.Component}); taken[k] {
			twins = append(twins, o)
		} else {
			rest, taken[k] = append(rest, o), true
		}
	}
	return rest, twins
}
