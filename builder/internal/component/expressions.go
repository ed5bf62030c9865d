package component

import (
	"cmp"
	"reflect"

	"github.com/waybill-dev/waybill/builder/internal/expr"
)

// EachExpression calls visit for every expression in component.yaml, with the origin of its entry.
// It finds them by the types of the fields, so that a new field cannot be forgotten.
func (c *Component) EachExpression(visit func(origin string, e *expr.Expr)) {
	eachExpression(reflect.ValueOf(&c.Spec), c.Origin, visit)
}

func eachExpression(v reflect.Value, origin string, visit func(string, *expr.Expr)) {
	if !v.IsValid() || !v.CanInterface() {
		return
	}
	switch value := v.Interface().(type) {
	case expr.Expr:
		visit(origin, v.Addr().Interface().(*expr.Expr))
		return
	case expr.Template:
		for _, e := range value.Expressions() {
			visit(origin, e)
		}
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		eachExpression(v.Elem(), origin, visit)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			eachExpression(item, origin, visit)
		}
	case reflect.Struct:
		if own := v.FieldByName("Origin"); own.Kind() == reflect.String {
			origin = cmp.Or(own.String(), origin)
		}
		for i := range v.NumField() {
			eachExpression(v.Field(i), origin, visit)
		}
	}
}
