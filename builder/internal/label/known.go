package label

// A Catalogue holds declarations by label name.
type Catalogue map[string]*Spec

// The statuses of a label that Magnum has and no built-in component declares.
const (
	InfrastructureOnly = "infrastructure-only"
	Retired            = "retired"
	NotBuiltIn         = "not-built-in"
)

// An Undeclared is a label that Magnum has and no built-in component declares.
type Undeclared struct {
	Spec
	// Instead says what replaces it.
	Instead string `yaml:"instead"`
	Status  string
}

// Known holds every label that has a meaning, either to a component or to Magnum.
type Known struct {
	Declared   Catalogue
	Undeclared map[string]*Undeclared
}

// Spec returns the declaration of a label, in any spelling of its name, or nil.
func (k Known) Spec(name string) *Spec {
	name = Key(name)
	if spec := k.Declared[name]; spec != nil {
		return spec
	}
	if other := k.Undeclared[name]; other != nil {
		return &other.Spec
	}
	return nil
}
