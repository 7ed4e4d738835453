package main

import "github.com/satchel/satchel/hub"

func init() {
	register(command{
		name: "hub init", args: "DATABASE",
		summary: "Write a commented satchel.yaml for an existing database",
		about: `DATABASE is a SQLite file or a postgres:// URL, and is only read. The rules work
as they are: each table that can be sent goes to all nodes.`,
		example: "satchel hub init shop.db\nsatchel hub init postgres://satchel@db.example.com/shop",
		flags:   hubFlags(),
		run: func(c *call) error {
			if err := hub.Init(c.ctx, c.args[0], c.config(), hub.Options{Warn: c.warn}); err != nil {
				return err
			}
			c.printf("Wrote %s. It sends every table that can be sent to all nodes.", c.config())
			c.printf("The database is unchanged.")
			c.next("edit the file to say who gets what, then run `%s`.", c.hubCommand("hub setup"))
			return nil
		},
	})
}
