package input

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
)

// Each value in a key begins with whether it is there.
const absent, present = 0, 1

// Key is equal for two values of one type only if Build makes the same of
// them. It is asked for every job, so it builds nothing.
func Key(v any, paths *Paths) string {
	if paths == nil {
		return ""
	}
	var room [128]byte
	return string(appendKey(room[:0], reflect.ValueOf(v), paths))
}

func appendKey(key []byte, v reflect.Value, paths *Paths) []byte {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() {
		return append(key, absent)
	}
	switch key = append(key, present); {
	case v.Kind() == reflect.String:
		return appendText(key, v.String())
	case v.CanInt():
		return binary.AppendVarint(key, v.Int())
	}
	switch l := layoutOf(v.Type()); {
	case l.marshals:
	case v.Kind() == reflect.Struct:
		return appendStruct(key, v, l, paths)
	case v.Kind() == reflect.Map:
		return appendMap(key, v, paths)
	case v.Kind() == reflect.Slice:
		key = binary.AppendUvarint(key, uint64(v.Len()))
		for i := range v.Len() {
			key = appendKey(key, v.Index(i), All)
		}
		return key
	}
	return appendText(key, build(v, paths).String())
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

func appendStruct(key []byte, v reflect.Value, l *layout, paths *Paths) []byte {
	if paths.whole {
		for i := range l.fields {
			key = appendField(key, v, &l.fields[i], All)
		}
		return key
	}
	for _, read := range paths.fields {
		if i, found := l.byName[read.name]; found {
			key = appendField(key, v, &l.fields[i], read.below)
		}
	}
	return key
}

func appendField(key []byte, v reflect.Value, f *field, paths *Paths) []byte {
	value := v.FieldByIndex(f.index)
	if f.omits(value) {
		return append(key, absent)
	}
	return appendKey(key, value, paths)
}

func appendMap(key []byte, v reflect.Value, paths *Paths) []byte {
	if paths.whole {
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		key = binary.AppendUvarint(key, uint64(len(names)))
		for _, name := range names {
			key = appendKey(appendText(key, name.String()), v.MapIndex(name), All)
		}
		return key
	}
	// Labels are what most policies read, and reflection would allocate for each.
	labels, areLabels := reflect.TypeAssert[api.Labels](v)
	for _, read := range paths.fields {
		if !areLabels {
			key = appendKey(key, v.MapIndex(reflect.ValueOf(read.name).Convert(v.Type().Key())), read.below)
		} else if value, set := labels[read.name]; set {
			key = appendText(append(key, present), value)
		} else {
			key = append(key, absent)
		}
	}
	return key
}
