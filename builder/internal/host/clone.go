package host

// Clone returns a group whose files can be replaced without changing g's.
func (g *Group) Clone() *Group {
	clone := *g
	clone.Files = make([]*File, len(g.Files))
	for i, f := range g.Files {
		clone.Files[i] = new(*f)
	}
	return &clone
}
