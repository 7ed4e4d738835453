package demo

import (
	"context"
	_ "embed" // for the schema and the rules
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
)

// This file plays the other story: a shop that is a branch loses its line to head office.

var (
	//go:embed shop.sql
	shopSchemaSQL string
	//go:embed shop.yaml
	shopRulesYAML []byte
)

// The shop's sites are in a folder of its name.
const (
	shopName = "shop"
	shopSite = shopName + "/" + shopName
	till1    = shopName + "/till1"
	till2    = shopName + "/till2"
)

var tills = []string{till1, till2}

// ShopResult names what the shop's story leaves for the user to explore.
type ShopResult struct {
	// Config and ShopConfig are the paths of the rules of head office and of the shop.
	Config, ShopConfig string
	// Reject is the sale that head office has refused, and Till the path of its writer's database.
	Reject int64
	Till   string
}

// shopDay is a day with a second hub, in the shop.
type shopDay struct {
	*day
	shop   *office.Hub
	result ShopResult
}

// RunShop is Run for the story of the shop.
func RunShop(ctx context.Context, dir string, out io.Writer) (ShopResult, error) {
	if err := prepareFolder(dir); err != nil {
		return ShopResult{}, err
	}
	d := &shopDay{day: newDay(ctx, dir, out)}
	d.result = ShopResult{
		Config: d.day.result.Config, ShopConfig: filepath.Join(dir, shopName, configName), Till: d.path(till2),
	}
	err := d.play()
	closeErr := d.close()
	return d.result, errors.Join(err, closeErr)
}

func (d *shopDay) play() error {
	if err := d.create(); err != nil {
		return err
	}
	return d.playScenes(d.openShop, d.sellOffline, d.reconnect)
}

func (d *shopDay) close() error {
	if d.shop == nil {
		return d.day.close()
	}
	return errors.Join(d.shop.Close(), d.day.close())
}

// create builds head office, the shop and its tills.
func (d *shopDay) create() (err error) {
	if err := d.createHub(shopSchemaSQL, shopRulesYAML); err != nil {
		return err
	}
	folder := filepath.Join(d.dir, shopName)
	if _, err := d.hub.Nodes.Add(d.ctx, folder, nil, shopName); err != nil {
		return err
	}
	if err := os.WriteFile(d.result.ShopConfig, []byte("database: shop.db\n"), 0o666); err != nil {
		return err
	}
	d.shop, err = office.Open(d.ctx, d.result.ShopConfig, office.Options{})
	if err != nil {
		return err
	}
	if _, err := d.shop.Setup(d.ctx, office.SetupOptions{}); err != nil {
		return err
	}
	if _, err := d.shop.Nodes.Add(d.ctx, folder, nil, filepath.Base(till1), filepath.Base(till2)); err != nil {
		return err
	}
	return d.openNodes(shopSite, till1, till2)
}

func (d *shopDay) openShop() {
	d.say("A chain has a head office, and a shop with two tills. The shop's database is a branch:")
	d.say("a node of head office, and the hub of its tills.")
	d.say("\nMonday: each till sells a bag of coffee")
	d.sell(till1, 1, nil)
	d.sell(till2, 1, nil)
	d.exchangeInShop()
	d.exchangeWithHeadOffice()
	d.showSites()
}

func (d *shopDay) sellOffline() {
	const days, salesPerDay, bagsOnAccount = 3, 4, 5
	d.say("\nTuesday to Thursday: the shop's line is down")
	for range days {
		for range salesPerDay {
			d.sell(till1, 1, nil)
			d.sell(till2, 1, nil)
		}
		d.exchangeInShop()
	}
	d.say("  The tills go on selling, with plain INSERTs, and see each other's sales.")
	d.write(hubSite, "", newStatement("UPDATE customer SET limit_cents = 5000 WHERE id = 1"))
	customer := queryValue[string](d.day, hubSite, "SELECT name FROM customer WHERE id = 1")
	d.say("  Head office lowers the credit limit of %s.", customer)
	d.sell(till2, bagsOnAccount, 1)
	d.exchangeInShop()
	d.say("  Till 2 knows only the old limit, and sells them %d bags on account. The shop accepts that.", bagsOnAccount)
	d.showSites()
}

func (d *shopDay) reconnect() {
	d.say("\nFriday: the line is back")
	cycle := d.exchangeWithHeadOffice()
	d.say("  Head office applies %d of the tills' %d sales, and has the last word on the other:",
		cycle.Transactions-cycle.Rejects, cycle.Transactions)
	for _, r := range d.listRejects() {
		d.say("    %d  %s  %q  %s", r.ID, r.Origin, r.Label, r.Message)
		d.result.Reject = r.ID
	}
	state := queryValue[string](d.day, till2, "SELECT state FROM satchel_rejects")
	d.say("  That sale leaves every site, and till 2 sees its reject as %s.", state)
	d.showSites()
}

// sell writes a sale, on a customer's account unless that is nil.
func (d *shopDay) sell(till string, bags int, customer any) {
	const charge = "UPDATE customer SET owed_cents = owed_cents + ? * (SELECT price_cents FROM coffee) WHERE id = ?"
	d.write(till, "sale",
		newStatement("INSERT INTO sale (coffee_id, customer_id, bags) VALUES (1, ?, ?)", customer, bags),
		newStatement("UPDATE coffee SET bags = bags - ?", bags),
		newStatement(charge, bags, customer))
}

func (d *shopDay) syncSites(sites ...string) {
	for _, site := range sites {
		_, err := d.nodes[site].Sync(d.ctx, client.SyncOptions{})
		d.check(err)
	}
}

// exchangeInShop needs no line to head office.
func (d *shopDay) exchangeInShop() {
	d.syncSites(tills...)
	_, err := d.shop.Cycle(d.ctx, office.CycleOptions{})
	d.check(err)
	d.syncSites(tills...)
}

// exchangeWithHeadOffice carries the shop's work up, and the answers down to the tills. It returns head office's cycle.
func (d *shopDay) exchangeWithHeadOffice() office.Cycle {
	d.syncSites(shopSite)
	cycle := d.cycle()
	d.syncSites(shopSite)
	d.exchangeInShop()
	return cycle
}

func (d *shopDay) showSites() {
	d.say("  %-9s %6s %14s", "", "sales", "bags in stock")
	for _, site := range append([]string{hubSite, shopSite}, tills...) {
		sales := queryValue[int](d.day, site, "SELECT count(*) FROM sale")
		bags := queryValue[int](d.day, site, "SELECT bags FROM coffee")
		d.say("  %-9s %6d %14d", filepath.Base(site)+".db", sales, bags)
	}
}
