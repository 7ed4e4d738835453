package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel/satchel/internal/model/value"
)

// parameterTypes is inferTypes, remembered for each statement and each mix of classes of values.
func (tx *transaction) parameterTypes(s userStatement, values []any) (parameterTypes, error) {
	if len(values) == 0 {
		return nil, nil
	}
	key := fmt.Sprint(s.sql, mapped(values, naturalOID), mapped(values, apparentOID))
	if oids, known := tx.bindings[key]; known {
		return oids, nil
	}
	described, err := tx.inferTypes(s, values)
	if err != nil {
		return nil, err
	}
	tx.bindings[key] = described.ParamOIDs
	return described.ParamOIDs, nil
}

// apparentOID is the type that v would have if it were written into the SQL,
// with a number unquoted. It is 0 for NULL.
func apparentOID(v any) uint32 {
	if v == nil {
		return 0
	}
	s, ok := v.(string)
	if !ok {
		return naturalOID(v)
	}
	if _, err := strconv.ParseInt(s, 10, 64); err == nil {
		return pgtype.Int8OID
	}
	if _, ok := value.Numeric.Convert(v).(string); !ok {
		return pgtype.NumericOID
	}
	return pgtype.TextOID
}

// tryPrepare describes a statement, without failing the transaction if it does not compile.
func (tx *transaction) tryPrepare(sql string, oids parameterTypes) (described *pgconn.StatementDescription, err error) {
	err = tx.session.tryAndUndo(func() (err error) {
		described, err = tx.session.prepare("", sql, oids)
		return err
	})
	return described, err
}

// inferTypes describes a statement, and lets the server choose its parameters' types. A value's
// own type counts where the server cannot tell, and where its choice would treat a number as
// text or as a narrower number.
func (tx *transaction) inferTypes(s userStatement, values []any) (*pgconn.StatementDescription, error) {
	oids, described, err := tx.typeUntilCompiled(s, values)
	if err != nil {
		return nil, err
	}
	// Two operands may have to change together, so all are tried at once, and then one by one.
	mistyped := s.mistypedParameters(described.ParamOIDs, values)
	for _, tried := range slices.AppendSeq([][]int{mistyped}, slices.Chunk(mistyped, 1)) {
		retyped := slices.Clone(oids)
		for _, i := range tried {
			retyped[i] = apparentOID(values[i])
		}
		if slices.Equal(retyped, oids) {
			continue
		}
		again, err := tx.tryPrepare(s.sql, retyped)
		if err != nil {
			continue
		}
		oids, described = retyped, again
	}
	return described, nil
}

// typeUntilCompiled gives one parameter after another a type, until the statement compiles.
// If it never does, the error is that of the first try.
func (tx *transaction) typeUntilCompiled(
	s userStatement, values []any,
) (parameterTypes, *pgconn.StatementDescription, error) {
	oids := make(parameterTypes, len(values))
	described, err := tx.tryPrepare(s.sql, oids)
	firstErr := err
	for err != nil {
		i := s.blamedParameter(err, oids)
		if i < 0 {
			return nil, nil, firstErr
		}
		switch {
		case values[i] != nil:
			oids[i] = apparentOID(values[i])
		case sqlState(err) == indeterminateDatatype:
			oids[i] = pgtype.TextOID
		default:
			oids[i] = pgtype.NumericOID
		}
		described, err = tx.tryPrepare(s.sql, oids)
	}
	return oids, described, nil
}

// mistypedParameters returns the parameters whose inferred types would treat a number as text,
// or as a narrower number.
func (s userStatement) mistypedParameters(inferred parameterTypes, values []any) (mistyped []int) {
	for i, oid := range inferred {
		apparent := apparentOID(values[i])
		if apparent == 0 || apparent == pgtype.TextOID || apparent == oid {
			continue
		}
		takenAsText := oid == pgtype.TextOID && naturalOID(values[i]) != pgtype.TextOID
		isInteger := oid == pgtype.Int2OID || oid == pgtype.Int4OID || oid == pgtype.Int8OID
		narrowed := isInteger && (s.isQuery || s.parameters[i].isOperand)
		if takenAsText || narrowed {
			mistyped = append(mistyped, i)
		}
	}
	return mistyped
}

// namedParameter finds a parameter in the server's message.
var namedParameter = regexp.MustCompile(`\$(\d+)`)

// blamedParameter returns the untyped parameter that an error may be about, or -1.
func (s userStatement) blamedParameter(err error, oids parameterTypes) int {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	typeErrors := []string{indeterminateDatatype, ambiguousFunction, datatypeMismatch, undefinedFunction}
	if !ok || !slices.Contains(typeErrors, pgErr.Code) {
		return -1
	}
	nearest, distance := -1, 0
	named := namedParameter.FindString(pgErr.Message)
	for i, p := range s.parameters {
		away := max(p.position-int(pgErr.Position), int(pgErr.Position)-p.position)
		if named == numbered("$", i+1) {
			away = -1
		}
		if oids[i] == 0 && (nearest < 0 || away < distance) {
			nearest, distance = i, away
		}
	}
	return nearest
}
