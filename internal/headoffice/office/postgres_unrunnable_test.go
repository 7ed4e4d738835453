package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestAPostgresTriggerThatCannotRunGivesAReject(t *testing.T) {
	f := fleettest.New(t, fleettest.Postgres, parcels+`;
		CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO trail VALUES (1);
		RETURN new; END $$;
		CREATE TRIGGER hook AFTER INSERT ON parcel FOR EACH ROW EXECUTE FUNCTION hook()`, parcelRules)
	a := f.Add("a")
	f.HQ.Write("DROP TABLE trail")
	a.Write("INSERT INTO satchel_begin VALUES ('parcel')", "INSERT INTO parcel VALUES ('p', 1)")
	a.Write("INSERT INTO satchel_begin VALUES ('memo')", "INSERT INTO memo VALUES ('m')")
	f.Settle(1)
	f.HQ.Expect("SELECT code FROM memo UNION ALL SELECT code FROM parcel", "m")
	f.Expect("a open constraint")
}
