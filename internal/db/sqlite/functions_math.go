//go:build !sqlite_math_functions

package sqlite

import (
	"math"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/model/value"
)

// addMath registers SQLite's math functions. Each gives NULL for an argument that
// is no number, or is outside its domain: SQLite makes NULL of a NaN.
func addMath(conn *sqlite3.SQLiteConn) error {
	for _, f := range mathFunctions {
		if err := conn.RegisterFunc(f.name, f.body, true); err != nil {
			return err
		}
	}
	return nil
}

var mathFunctions = []struct {
	name string
	body any
}{
	{"ceil", toWhole(math.Ceil)}, {"ceiling", toWhole(math.Ceil)},
	{"floor", toWhole(math.Floor)}, {"trunc", toWhole(math.Trunc)},
	{"ln", logarithm(math.Log)}, {"log", logarithm(log10)}, {"log", ofTwo(logToBase)},
	{"log10", logarithm(log10)}, {"log2", logarithm(math.Log2)},
	{"exp", ofOne(math.Exp)}, {"sqrt", ofOne(math.Sqrt)},
	{"pow", ofTwo(math.Pow)}, {"power", ofTwo(math.Pow)}, {"mod", ofTwo(math.Mod)},
	{"sin", ofOne(math.Sin)}, {"cos", ofOne(math.Cos)}, {"tan", ofOne(math.Tan)},
	{"asin", ofOne(math.Asin)}, {"acos", ofOne(math.Acos)}, {"atan", ofOne(math.Atan)}, {"atan2", ofTwo(math.Atan2)},
	{"sinh", ofOne(math.Sinh)}, {"cosh", ofOne(math.Cosh)}, {"tanh", ofOne(math.Tanh)},
	{"asinh", ofOne(math.Asinh)}, {"acosh", ofOne(math.Acosh)}, {"atanh", ofOne(math.Atanh)},
	{"radians", ofOne(func(x float64) float64 { return x * (math.Pi / 180) })},
	{"degrees", ofOne(func(x float64) float64 { return x * (180 / math.Pi) })},
	{"pi", func() float64 { return math.Pi }},
}

// number returns v as a float, or NaN if it is neither a number nor the text of one.
func number(v any) float64 {
	switch v := value.Numeric.Convert(v).(type) {
	case int64:
		return float64(v)
	case float64:
		return v
	}
	return math.NaN()
}

func ofOne(f func(float64) float64) func(any) float64 {
	return func(x any) float64 { return f(number(x)) }
}

func ofTwo(f func(x, y float64) float64) func(x, y any) float64 {
	return func(first, second any) float64 {
		x, y := number(first), number(second)
		if math.IsNaN(x) || math.IsNaN(y) {
			return math.NaN()
		}
		return f(x, y)
	}
}

// toWhole leaves an integer as it is.
func toWhole(f func(float64) float64) func(any) any {
	return func(x any) any {
		if _, isReal := x.(float64); !isReal {
			if n, isInteger := value.Numeric.Convert(x).(int64); isInteger {
				return n
			}
		}
		return f(number(x))
	}
}

func logarithm(f func(float64) float64) func(any) float64 {
	return ofOne(func(x float64) float64 {
		if x <= 0 {
			return math.NaN()
		}
		return f(x)
	})
}

// log10 is exact for powers of ten, as C's is, and math.Log10 is not.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

func logToBase(base, x float64) float64 {
	if base <= 1 || x <= 0 {
		return math.NaN()
	}
	return math.Log(x) / math.Log(base)
}
