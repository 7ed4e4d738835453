// Package apply applies nodes' transactions at the hub: whole, in order and exactly once, authorised and
// merged. A transaction that fails becomes a reject, which an operator's Order retries or discards.
// docs/conflicts.md has the rules that it judges by. It reaches the database only through package engine.
//
// # The types
//
// Each of these lives within the one before it:
//
//	Session    the work of many nodes, which share commits
//	nodeWork   one Job for one node: an upload (intake), or an operator's order (orderPass)
//	attempt    one try at some transactions, all or none, within a savepoint
//
// An attempt stops with a *failure if its transaction must be rejected or tried in another way. Any other
// error is about the hub. Most judging rests on a row's news: what has happened to the row since the node saw it.
//
// # The path of a change
//
// Read these files first, in this order:
//
//	session.go, jobs.go      database transactions, and doing work again after a rollback
//	upload.go, upload_transactions.go
//	                         a node's file, and its transactions in turn
//	strategy.go              how a transaction is tried, and tried again
//	attempt.go               one try, from its savepoint to its last check
//	change.go                the first steps for each change
//	insert.go, update.go, delete.go, request.go
//	history.go, news*.go     who has changed a row since the node saw it
//	clash.go, clash_decide.go
//	                         which columns clash, and which value wins
//	failure.go, reject.go    why a transaction fails, and storing it as a reject
//
// They rest on catalog.go, table.go and row.go for the schema, and on read*.go and write.go for the hub's rows.
//
// # Further checks
//
// Each of these can be read by itself:
//
//	blockers.go              work that builds on a reject
//	identity*.go             a key that now names another row
//	actions*.go, cascades.go, orphans.go, losses.go
//	                         what a foreign key's ON DELETE or ON UPDATE would destroy
//	triggers.go, suppressed.go
//	                         what the hub's triggers delete or cancel
//	repeats*.go              triggers that both the node and the hub have
//	reinsert.go              a row that is saved by a delete and an insert
//	keys.go, renumber.go     keys that collide, now or later
//	check*.go, foreign_keys.go, forward_references.go, postpone.go, probe.go
//	                         constraints that are checked at a transaction's end
//
// # Other work
//
//	order*.go, approve.go, split.go, left_out.go, inspect.go
//	                         what an operator does with rejects
//	trace*.go                what a dry run shows, and confirming it
//	upload_*.go              a file's header, and files of copied, restored or revoked nodes
//	relay*.go                what a branch queues for the hub above
//	report*.go               what a node says about itself
//	review*.go, survivors*.go, salvage.go, lost_schema.go
//	                         recovering work after the hub was restored from a backup
package apply
