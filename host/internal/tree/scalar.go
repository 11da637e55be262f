package tree

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

func needScalar(n *Node) error {
	switch n.Kind {
	case Null:
		return errors.New("has no value")
	case List, Map:
		return fmt.Errorf("expected a single value, found %s", n.Describe())
	default:
		return nil
	}
}

func setScalar(n *Node, v reflect.Value) error {
	if n.Kind == Null && v.Kind() == reflect.String {
		return nil
	}
	if err := needScalar(n); err != nil {
		return err
	}
	switch {
	case v.Kind() == reflect.String:
		// A copy, so that a stored object does not keep its whole document alive.
		v.SetString(strings.Clone(n.Text))
	case v.Kind() == reflect.Bool:
		flag, err := parseBool(n.Text)
		v.SetBool(flag)
		return err
	case v.CanInt():
		whole, err := parseInt(n.Text)
		if v.OverflowInt(whole) {
			return fmt.Errorf("%s is too large", Quote(n.Text))
		}
		v.SetInt(whole)
		return err
	case v.CanUint():
		whole, err := strconv.ParseUint(n.Text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("expected a whole number from 0, found %s", n.Describe())
		}
		v.SetUint(whole)
	case v.CanFloat():
		number, err := strconv.ParseFloat(n.Text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf("expected a number, found %s", n.Describe())
		}
		v.SetFloat(number)
	case v.Kind() == reflect.Slice:
		data, err := base64.StdEncoding.DecodeString(n.Text)
		if err != nil {
			return fmt.Errorf("expected base64: %w", err)
		}
		v.SetBytes(data)
	default:
		panic("tree: cannot bind to " + v.Type().String())
	}
	return nil
}

// parseBool reads true or false, and YAML's older words for them.
func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("expected true or false, found %s", Quote(text))
}

// parseInt also takes whole numbers as programs print floats: 4.0 and 1e3.
func parseInt(text string) (int64, error) {
	digits := strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return whole, nil
	}
	number, err := strconv.ParseFloat(digits, 64)
	switch {
	case math.Abs(number) > 1<<53:
		return 0, fmt.Errorf("%s is too large", Quote(text))
	case err != nil || number != math.Trunc(number):
		return 0, fmt.Errorf("expected a whole number, found %s", Quote(text))
	}
	return int64(number), nil
}
