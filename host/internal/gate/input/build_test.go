package input

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/host/api"
)

// fill gives every field a value, so that a new field is covered without a change here.
func fill(t *rapid.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if rapid.Bool().Draw(t, "set") {
			v.Set(reflect.New(v.Type().Elem()))
			fill(t, v.Elem())
		}
	case reflect.Struct:
		for _, f := range v.Fields() {
			if f.CanSet() {
				fill(t, f)
			}
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range rapid.IntRange(0, 2).Draw(t, "entries") {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(t, key)
			fill(t, value)
			v.SetMapIndex(key, value)
		}
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			v.SetBytes([]byte(rapid.SampledFrom([]string{"", `{"a": [1.5, "\n"]}`, "-1", `"x"`}).Draw(t, "config")))
			return
		}
		n := rapid.IntRange(0, 2).Draw(t, "items")
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(t, v.Index(i))
		}
	case reflect.String:
		v.SetString(rapid.String().Draw(t, "text"))
	case reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "flag"))
	case reflect.Int, reflect.Int64:
		v.SetInt(rapid.Int64Min(0).Draw(t, "number"))
	case reflect.Uint64:
		v.SetUint(rapid.Uint64().Draw(t, "id"))
	}
}

func TestBuildEqualsTheJSONForm(t *testing.T) {
	examples := api.Subjects()
	for _, kind := range api.ObjectKinds() {
		object, err := api.NewObject(string(kind))
		require.NoError(t, err)
		examples = append(examples, object)
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, example := range examples {
			typ := reflect.TypeOf(example).Elem()
			value := reflect.New(typ)
			fill(t, value.Elem())
			text, err := json.Marshal(value.Interface())
			require.NoError(t, err)
			var fields map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(text, &fields))
			delete(fields, "status")
			delete(fields, "module")
			want, err := ast.InterfaceToValue(fields)
			require.NoError(t, err)

			got := Build(value.Interface(), All).Value
			require.Zero(t, ast.Compare(want, got), "want %v\ngot  %v", want, got)
			schema := Describer{}.Describe(typ)
			for name := range fields {
				require.NotNil(t, schema.Field(name), name)
			}
			for _, name := range schema.Required {
				require.Contains(t, fields, name)
			}
		}
	})
}
