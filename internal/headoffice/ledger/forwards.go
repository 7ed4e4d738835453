package ledger

import (
	"io"
	"time"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// These forwards go once their callers use the stores.

func (l Ledger) SaveAuditEntry(e *AuditEntry) error { return l.Audit().Save(e) }

func (l Ledger) AuditEntries(filter AuditFilter, skip, count int) (entries []*AuditEntry, total int64, err error) {
	return l.Audit().Page(filter, skip, count)
}

func (l Ledger) SaveConflicts(conflicts []Conflict) error { return l.ConflictStore().Add(conflicts) }

func (l Ledger) Conflicts(since time.Time) ([]*Conflict, error) {
	return l.ConflictStore().Since(since)
}

func (l Ledger) RecallDecisions(decisions []Decision) error {
	return l.IncarnationStore().RecallDecisions(decisions)
}

func (l Ledger) SaveEdits(cycle uint64, table txfile.TableID, record *history.Record) error {
	return l.History().Save(cycle, table, record)
}

func (l Ledger) Edits(
	table txfile.TableID, onlyEnds bool, after, through uint64, each func(value.Key, history.Edit),
) error {
	return l.History().Edits(table, onlyEnds, after, through, each)
}

func (l Ledger) Forgotten(table txfile.TableID) (*history.Forgotten, error) {
	return l.History().Purged(table)
}

func (l Ledger) LogIsUnmarked() (bool, error) { return l.Access().LogIsUnmarked() }

func (l Ledger) NextFile(i *Incarnation) (uint64, error) { return l.Files().OldestCycleFor(i) }

func (l Ledger) OweAll() error { return l.IncarnationStore().RequireFileForAll() }

func (l Ledger) EpochKeys(t *plan.Table) (int64, error) { return l.Leases().EpochGap(t) }

func (l Ledger) CyclesAfterCopies(s *State) (map[uint64]uint64, error) {
	return l.CycleStore().AfterCopies(s)
}

func (l Ledger) SaveFile(i *Incarnation, f File) error { return l.Files().Save(i, f) }

func (l Ledger) SaveUpgradeFile(i *Incarnation, f File) error { return l.Files().SaveUpgrade(i, f) }

func (l Ledger) DropUpgradeFile(i *Incarnation) error { return l.Files().DropUpgrade(i) }

func (l Ledger) Sent(i *Incarnation, p txfile.Position) (sent bool, notice int64, err error) {
	return l.Files().Sent(i, p)
}

func (l Ledger) DropFiles(i *Incarnation, through uint64) error {
	return l.Files().DropThrough(i, through)
}

func (l Ledger) Undelivered() ([]Waiting, error) { return l.Files().Undelivered() }

func (l Ledger) WaitingFor(node int64) ([]Waiting, error) { return l.Files().WaitingFor(node) }

func (l Ledger) WaitingSince(cycle uint64) ([]Waiting, error) { return l.Files().WaitingThrough(cycle) }

func (l Ledger) ContentOf(w Waiting) (content []byte, err error) { return l.Files().Content(w) }

func (l Ledger) SegmentsOf(w Waiting) ([]string, error) { return l.Files().SegmentNames(w) }

func (l Ledger) MarkDelivered() error { return l.Files().MarkDelivered() }

func (l Ledger) MarkUndelivered(w Waiting) error { return l.Files().MarkUndelivered(w) }

func (l Ledger) SaveSegmentPart(name string, part int, content []byte) error {
	return l.Files().SaveSegmentPart(name, part, content)
}

func (l Ledger) SegmentSize(name string) (int64, error) { return l.Files().SegmentSize(name) }

func (l Ledger) Segment(name string) io.Reader { return l.Files().Segment(name) }

func (l Ledger) Litter() (names []string, some bool, err error) { return l.Files().Garbage() }

func (l Ledger) ClearLitter(names []string) error { return l.Files().ClearGarbage(names) }

func (l Ledger) OldestFile() (uint64, error) { return l.Files().OldestCycle() }

func (l Ledger) SaveCycle(c *Cycle, clock Clock) error { return l.CycleStore().Save(c, clock) }

func (l Ledger) Cycle(number uint64) (*Cycle, error) { return l.CycleStore().ByNumber(number) }

func (l Ledger) Cycles(limit int) ([]*Cycle, error) { return l.CycleStore().Latest(limit) }

func (l Ledger) LastCycleBefore(t time.Time) (uint64, error) { return l.CycleStore().LastBefore(t) }

func (l Ledger) Purge(horizon uint64, before time.Time) error {
	return l.History().Purge(horizon, before)
}

func (l Ledger) Pairs(list string, values []value.Key, each func(value.Key, []byte)) error {
	return l.Access().Pairs(list, values, each)
}

func (l Ledger) CountPairs(list string, limit int) (int64, error) {
	return l.Access().CountPairs(list, limit)
}

func (l Ledger) PairsAt(list string, cycle uint64, each func(value.Key, []byte)) error {
	return l.Access().PairsAt(list, cycle, each)
}

func (l Ledger) SavePairs(list string, cycle uint64, changed []access.Pairing, isNew bool) error {
	return l.Access().SavePairs(list, cycle, changed, isNew)
}

func (l Ledger) DropList(list string) error { return l.Access().DropList(list) }

func (l Ledger) SaveLosses(cycle uint64, losses []Loss) error {
	return l.Access().SaveLosses(cycle, losses)
}

func (l Ledger) Losses(subject access.Subject, key value.Key, after uint64, each func([]byte, access.Rights)) error {
	return l.Access().Losses(subject, key, after, each)
}

func (l Ledger) Incarnations(nodes ...int64) (found []*Incarnation, err error) {
	return l.IncarnationStore().OfNodes(nodes...)
}

func (l Ledger) NodeAndIncarnations(id int64) (node *Node, incarnations []*Incarnation, err error) {
	return l.NodeStore().WithIncarnations(id)
}

func (l Ledger) AllIncarnations() ([]*Incarnation, error) { return l.IncarnationStore().All() }

func (l Ledger) DueIncarnations() ([]*Incarnation, error) { return l.IncarnationStore().Due() }

func (l Ledger) SaveIncarnation(i *Incarnation) error { return l.IncarnationStore().Save(i) }

func (l Ledger) SaveDigests(i *Incarnation, last, cycle uint64, digests []Digest) error {
	return l.DigestStore().Save(i, last, cycle, digests)
}

func (l Ledger) Digests(i *Incarnation, tx uint64) (digests []Digest, err error) {
	return l.DigestStore().From(i, tx)
}

func (l Ledger) State() (*State, error) { return l.Meta().State() }

func (l Ledger) StoredState() (*State, error) { return l.Meta().StoredState() }

func (l Ledger) SaveState(s *State) error { return l.Meta().SaveState(s) }

func (l Ledger) Plan() (*plan.Plan, error) { return l.Meta().Plan() }

func (l Ledger) SavePlan(p *plan.Plan) error { return l.Meta().SavePlan(p) }

func (l Ledger) Count(name string, by int64) (int64, error) { return l.Counters().Add(name, by) }

func (l Ledger) Counter(name string) (int64, error) { return l.Counters().Get(name) }

func (l Ledger) Memo(name string) (string, error) { return l.Memos().Get(name) }

func (l Ledger) SwapMemo(name, old, text string) (swapped bool, err error) {
	return l.Memos().Swap(name, old, text)
}

func (l Ledger) OpenRejects() (ids []int64, err error) { return l.RejectStore().OpenIDs() }

func (l Ledger) Node(name string) (*Node, error) { return l.NodeStore().ByName(name) }

func (l Ledger) Nodes() ([]*Node, error) { return l.NodeStore().All() }

func (l Ledger) NodeIDs() (map[string]int64, error) { return l.NodeStore().IDsByName() }

func (l Ledger) SaveNode(n *Node) (err error) { return l.NodeStore().Save(n) }

func (l Ledger) Params() (map[string]map[string][]string, error) { return l.ParamStore().All() }

func (l Ledger) SetParams(node string, params map[string][]string) error {
	return l.ParamStore().Set(node, params)
}

func (l Ledger) Priorities() (map[int64]string, error) { return l.ParamStore().Priorities() }

func (l Ledger) Notify(n *Node, notice Notice) error { return l.NoticeStore().Add(n, notice) }

func (l Ledger) Notices(node, after int64, each func(Notice)) error {
	return l.NoticeStore().After(node, after, each)
}

func (l Ledger) NoticesWeight(node, after int64) (int64, error) {
	return l.NoticeStore().WeightAfter(node, after)
}

func (l Ledger) MarkTold(node int64, name string, cycle uint64) error {
	return l.NoticeStore().MarkSent(node, name, cycle)
}

func (l Ledger) PurgeNotices(n *Node, horizon uint64) error { return l.NoticeStore().Purge(n, horizon) }

func (l Ledger) AddReject(r *Reject, ids *RejectIDs, changes Changes) (err error) {
	return l.RejectStore().Add(r, ids, changes)
}

func (l Ledger) SaveReject(r *Reject) error { return l.RejectStore().Save(r) }

func (l Ledger) RejectChanges(id int64) Changes { return l.RejectStore().Changes(id) }

func (l Ledger) Reject(id int64) (*Reject, error) { return l.RejectStore().ByID(id) }

func (l Ledger) Rejects(f rejects.Filter) ([]*Reject, error) { return l.RejectStore().Select(f) }

func (l Ledger) RejectsUnseen(node string, cycle uint64) ([]*Reject, error) {
	return l.RejectStore().UnseenAt(node, cycle)
}

func (l Ledger) CountRejects() (map[string]map[rejects.State]int, error) {
	return l.RejectStore().CountByNode()
}

func (l Ledger) PurgeRejects(before time.Time) (purged bool, err error) {
	return l.RejectStore().Purge(before)
}

func (l Ledger) ReplaceKey(n *Node, key uint32) error { return l.NodeKeys().Replace(n, key) }

func (l Ledger) RepeatRekeys(ended []EndedKey) error { return l.NodeKeys().RepeatReplacements(ended) }

func (l Ledger) AddRequest(node, name, args string) (int64, error) {
	return l.RequestStore().Add(node, name, args)
}

func (l Ledger) Requests(unsent bool) (requests []Request, err error) {
	return l.RequestStore().List(unsent)
}

func (l Ledger) MarkCalled(r Request) (call int64, err error) { return l.RequestStore().MarkCalled(r) }

func (l Ledger) CallState(node string, call int64) (string, error) {
	return l.RequestStore().CallState(node, call)
}

func (l Ledger) SaveResult(node string, r protocol.Result) error {
	return l.RequestStore().SaveResult(node, r)
}

func (l Ledger) RecallRequest(s *State, node string, c *protocol.Call) error {
	return l.RequestStore().Recall(s, node, c)
}

func (l Ledger) SalvageRequests(old Ledger, since Branch) error {
	return l.RequestStore().Salvage(old, since)
}

func (l Ledger) OfferSurvivor(s *Survivor, state *State) error {
	return l.SurvivorStore().Offer(s, state)
}

func (l Ledger) SurvivorTables(onlyOpen bool) ([]string, error) {
	return l.SurvivorStore().Tables(onlyOpen)
}

func (l Ledger) Survivors(table string, after []byte, onlyOpen bool) (found []*Survivor, err error) {
	return l.SurvivorStore().Page(table, after, onlyOpen)
}

func (l Ledger) SaveReview(s *Survivor, open bool) error {
	return l.SurvivorStore().SaveReview(s, open)
}

func (l Ledger) NoteCopyDropped(s *Survivor) error { return l.SurvivorStore().MarkCopyDropped(s) }

func (l Ledger) PurgeSurvivors(horizon uint64) error { return l.SurvivorStore().Purge(horizon) }

func (l Ledger) AskReview() error { return l.SurvivorStore().AskReview() }

func (l Ledger) ReviewDue() (bool, error) { return l.SurvivorStore().ReviewDue() }

func (l Ledger) EndReview() error { return l.SurvivorStore().EndReview() }

func (l Ledger) EndedKeys() (ended []EndedKey, err error) { return l.NodeKeys().Ended() }

func (l Ledger) End(ended EndedKey, now time.Time) (bool, error) { return l.NodeKeys().End(ended, now) }

func (l Ledger) PausedNodes() ([]string, error) { return l.NodeStore().PausedNames() }

func (l Ledger) PauseAgain(names []string) error { return l.NodeStore().PauseActive(names) }

func (l Ledger) LastBackup() (*Backup, error) { return l.Memos().LastBackup() }

func (l Ledger) NodesWithBars() ([]*Node, error) { return l.NodeStore().Restricted() }

func (l Ledger) SetCycleDuration(number uint64, took time.Duration) error {
	return l.CycleStore().SetDuration(number, took)
}

func (l Ledger) NoteEnded(s *State) (bool, error) { return l.NodeKeys().UpdateLastEnded(s) }

func (l Ledger) InForce(keys []uint32) (found []EndedKey, err error) {
	return l.NodeKeys().InForce(keys)
}

func (l Ledger) PassName(n *Node, cycle uint64) error { return l.NodeKeys().HandOverName(n, cycle) }

func (l Ledger) KeysLeft(t *plan.Table) (int64, error) { return l.Leases().KeysLeft(t) }

func (l Ledger) HighestKey(t *plan.Table, from, to int64) (key int64, found bool, err error) {
	return l.Leases().HighestKey(t, from, to)
}

func (l Ledger) PassKeys(t *plan.Table, stop int64) error { return l.Leases().AdvanceTo(t, stop) }

func (l Ledger) MendGenerator(t *plan.Table) error { return l.Leases().RepairGenerator(t) }

func (l Ledger) Lease(t *plan.Table, floor, count int64) (sequence.Block, error) {
	return l.Leases().Take(t, floor, count)
}

func (l Ledger) NextLease(t *plan.Table) (int64, error) { return l.Leases().NextKey(t) }

func (l Ledger) Blocks() (map[txfile.TableID][]sequence.Block, error) { return l.Leases().HubBlocks() }

func (l Ledger) AddBlock(t *plan.Table, b sequence.Block) error { return l.Leases().AddHubBlock(t, b) }

func (l Ledger) DropBlocks(table txfile.TableID) error { return l.Leases().DropHubBlocks(table) }

func (l Ledger) RenameBlocks(t *plan.Table) error { return l.Leases().RenameHubBlocks(t) }

func (l Ledger) Moves(subject access.Subject, key value.Key, after uint64, each func(uint64, *access.Audience)) error {
	return l.Access().Moves(subject, key, after, each)
}

func (l Ledger) SaveNewKey(node int64, k renumber.NewKey) error { return l.NewKeyStore().Save(node, k) }

func (l Ledger) NewKeys(node int64, cycle uint64, each func(renumber.NewKey)) error {
	return l.NewKeyStore().After(node, cycle, each)
}

func (l Ledger) NodeID(name string) (int64, error) { return l.NodeStore().IDOf(name) }

func (l Ledger) Account(name string) (*Account, error) { return l.AccountStore().ByName(name) }

func (l Ledger) AccountByID(id string) (*Account, error) { return l.AccountStore().ByID(id) }

func (l Ledger) Accounts() ([]*Account, error) { return l.AccountStore().All() }

func (l Ledger) AddAccount(a *Account) (added bool, err error) { return l.AccountStore().Add(a) }

func (l Ledger) UpdateAccount(a *Account) error { return l.AccountStore().Update(a) }

func (l Ledger) RetiredAccounts() ([]string, error) { return l.AccountStore().RetiredIDs() }

func (l Ledger) RetireAccounts(ids ...string) (names []string, err error) {
	return l.AccountStore().Retire(ids...)
}

func (l Ledger) Session(digest string) (*Session, error) { return l.Sessions().ByDigest(digest) }

func (l Ledger) AddSession(digest string, s Session, now time.Time) error {
	return l.Sessions().Add(digest, s, now)
}

func (l Ledger) DropSession(digest string) error { return l.Sessions().Drop(digest) }

func (l Ledger) DropGuestSessions() error { return l.Sessions().DropGuests() }

func (l Ledger) Staff() (s Staff, err error) { return l.AccountStore().Export() }

func (l Ledger) AddStaff(s Staff) error { return l.AccountStore().Import(s) }

func (l Ledger) EndKey(n *Node) (*Revocation, error) { return l.NodeKeys().Revoke(n) }

func (l Ledger) HasRevokedTx(node int64, key uint32, number uint64, d Digest) (bool, error) {
	return l.NodeKeys().HasRevokedTx(node, key, number, d)
}

func (l Ledger) SaveRevokedTx(node int64, key uint32, number uint64, d Digest) error {
	return l.NodeKeys().SaveRevokedTx(node, key, number, d)
}

func (l Ledger) Rise(t *plan.Table) (sequence.Rise, error) { return l.Leases().Rise(t) }

func (l Ledger) Inserts(t *plan.Table) (int64, error) { return l.Leases().Inserts(t) }

func (l Ledger) SetInserts(t *plan.Table, count int64) error { return l.Leases().SetInserts(t, count) }

func (l Ledger) BeginSettling(node string) error { return l.RejectStore().BeginRelease(node) }

func (l Ledger) EndSettling(node string) error { return l.RejectStore().EndRelease(node) }

func (l Ledger) Settling() ([]string, error) { return l.RejectStore().UnfinishedReleases() }
