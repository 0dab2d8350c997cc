package faults

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"modernc.org/sqlite/vfs"

	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
)

const (
	blockSize  = 4096
	sectorSize = 512
	dbName     = "/warren.db"
	logName    = dbName + "-wal"
)

// content is the bytes of a file. Blocks never change, so copies share them.
type content struct {
	size   int64
	blocks []*[blockSize]byte // nil reads as zeros
}

func (c content) clone() content { return content{c.size, slices.Clone(c.blocks)} }

// change is a write, or with nil data a truncation.
type change struct {
	offset int64
	data   []byte
}

func (c *content) apply(ch change) {
	if ch.data == nil {
		if ch.offset < c.size {
			c.apply(change{ch.offset, make([]byte, blockSize)})
			c.blocks = c.blocks[:min(len(c.blocks), int(ch.offset/blockSize)+1)]
		}
		c.size = ch.offset
	}
	for offset, data := ch.offset, ch.data; len(data) > 0; {
		i := int(offset / blockSize)
		c.blocks = append(c.blocks, make([]*[blockSize]byte, max(0, i+1-len(c.blocks)))...)
		block := new(c.block(i))
		n := copy(block[offset%blockSize:], data)
		c.blocks[i], offset, data = block, offset+int64(n), data[n:]
		c.size = max(c.size, offset)
	}
}

func (c *content) block(i int) (block [blockSize]byte) {
	if i < len(c.blocks) && c.blocks[i] != nil {
		return *c.blocks[i]
	}
	return block
}

// operation is a kind of call to the disk.
type operation int

const (
	reading operation = iota
	writing
	syncing      // by SQLite, which happens around checkpoints
	syncingAfter // by the store, after a commit
)

// disk is a simulated disk with a volatile cache. As SQLite does on real disks,
// it takes it that a write never harms the bytes around it.
type disk struct {
	mu    sync.Mutex
	files map[string]*file
	calls map[operation]int
	// before, if set, is called with mu held before each operation, and fails it by returning an error.
	before func(op operation, name string) error

	syncTime time.Duration // how long the store's sync takes, while its writer goes on
	deaf     bool          // the store's sync does nothing
	// A write that fails usually leaves half of its bytes. With this it leaves
	// all, as when the rest are the same as the old ones.
	failsLate bool
}

type file struct {
	disk            *disk
	name            string
	cached, durable content
	unsynced        []change
	flushed         int   // how many changes have left unsynced
	untold          error // a failure of SQLite's sync, which the store's own descriptor will report too
}

func newDisk() *disk { return &disk{files: map[string]*file{}, calls: map[operation]int{}} }

// open opens the store. Its close also unregisters the disk.
func (d *disk) open() (client *jobs.Client, closeDisk func() error, err error) {
	name, registration, err := vfs.Register(d)
	must(err)
	db, err := sqlite.Open(context.Background(), dbName, sqlite.OnVFS(sqlite.VFS{Name: name, SyncLog: d.syncLog}))
	if err != nil {
		must(registration.Close())
		return nil, nil, err
	}
	return jobs.NewClient(db), func() error {
		defer func() { must(registration.Close()) }()
		return db.Close()
	}, nil
}

// client opens the store until the test ends.
func (d *disk) client(t *testing.T) *jobs.Client {
	t.Helper()
	client, closeDisk, err := d.open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		d.intercept(nil)
		if err := closeDisk(); err != nil {
			t.Error(err)
		}
	})
	return client
}

// visit opens the store for one look, and checks its invariants.
func (d *disk) visit(t *testing.T, look func(*jobs.Client)) {
	t.Helper()
	client, closeDisk, err := d.open()
	if err != nil {
		t.Fatal(err)
	}
	look(client)
	check(t, client)
	must(closeDisk())
}

func (d *disk) intercept(before func(op operation, name string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.before = before
}

func (d *disk) count(op operation) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.calls[op]
}

func (d *disk) begin(op operation, name string) error {
	if d.calls[op]++; d.before == nil {
		return nil
	}
	return d.before(op, name)
}

// fate says what a power cut leaves of a file's unsynced changes.
type fate func(unsynced []change) []change

func dropAll([]change) []change { return nil }

// randomFate keeps all, none or the earliest changes, or loses and tears some anywhere.
func randomFate(random *rand.Rand) fate {
	return func(unsynced []change) (kept []change) {
		switch random.IntN(5) {
		case 0:
			return unsynced
		case 1:
			return nil
		case 2:
			return unsynced[:random.IntN(len(unsynced)+1)]
		}
		odds := 3 + random.IntN(len(unsynced)+1)
		for _, ch := range unsynced {
			switch random.IntN(odds) {
			case 0: // lost
			case 1:
				kept = append(kept, tear(ch, random)...)
			default:
				kept = append(kept, ch)
			}
		}
		return kept
	}
}

// tear leaves each sector of a write new, old or garbled.
func tear(ch change, random *rand.Rand) (kept []change) {
	for len(ch.data) > 0 {
		n := min(len(ch.data), sectorSize-int(ch.offset%sectorSize))
		switch sector := slices.Clone(ch.data[:n]); random.IntN(3) {
		case 0:
			sector[random.IntN(n)] ^= 0xff
			fallthrough
		case 1:
			kept = append(kept, change{ch.offset, sector})
		}
		ch = change{ch.offset + int64(n), ch.data[n:]}
	}
	return kept
}

// afterCut returns the disk as it would be if the power failed now.
func (d *disk) afterCut(f fate) *disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.afterCutLocked(f)
}

func (d *disk) afterCutLocked(f fate) *disk {
	after := newDisk()
	after.syncTime, after.deaf = d.syncTime, d.deaf
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		left := d.files[name].durable.clone()
		for _, ch := range f(d.files[name].unsynced) {
			left.apply(ch)
		}
		after.files[name] = &file{disk: after, name: name, cached: left, durable: left.clone()}
	}
	return after
}

// afterCrash returns the disk as the next process would find it if this one died now.
func (d *disk) afterCrash() *disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	after := newDisk()
	for name, f := range d.files {
		after.files[name] = &file{disk: after, name: name, cached: f.cached.clone(), durable: f.durable.clone(), unsynced: slices.Clone(f.unsynced)}
	}
	return after
}

// syncLog covers only what was written before it was called.
func (d *disk) syncLog() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	log := d.files[logName]
	if log == nil {
		return nil
	}
	upTo := log.flushed + len(log.unsynced)
	d.mu.Unlock()
	time.Sleep(d.syncTime)
	d.mu.Lock()
	if d.deaf {
		upTo = 0
	}
	err := cmp.Or(log.flush(syncingAfter, upTo), log.untold)
	log.untold = nil
	return err
}

// flush fails as Linux does: the changes stay in the cache, and no later sync writes them.
func (f *file) flush(op operation, upTo int) error {
	err := f.disk.begin(op, f.name)
	for ; f.flushed < upTo; f.flushed, f.unsynced = f.flushed+1, f.unsynced[1:] {
		if err == nil {
			f.durable.apply(f.unsynced[0])
		}
	}
	return err
}

func (f *file) Sync(vfs.SyncFlag) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	err := f.flush(syncing, f.flushed+len(f.unsynced))
	f.untold = cmp.Or(err, f.untold)
	return err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	err := f.disk.begin(writing, f.name)
	if err != nil && !f.disk.failsLate {
		p = p[:len(p)/2]
	}
	f.change(change{offset, append([]byte{}, p...)})
	return len(p), err
}

func (f *file) Truncate(size int64) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.change(change{offset: size})
	return nil
}

func (f *file) change(ch change) {
	f.cached.apply(ch)
	f.unsynced = append(f.unsynced, ch)
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err := f.disk.begin(reading, f.name); err != nil {
		return 0, err
	}
	if left := max(0, f.cached.size-offset); left < int64(len(p)) {
		p, err = p[:left], io.EOF
	}
	for n < len(p) {
		at := offset + int64(n)
		block := f.cached.block(int(at / blockSize))
		n += copy(p[n:], block[at%blockSize:])
	}
	return n, err
}

func (f *file) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return f.cached.size, nil
}

func (f *file) Close() error { return nil }

func (d *disk) Open(name string, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[name] == nil {
		if flags&vfs.OpenCreate == 0 {
			return nil, 0, fs.ErrNotExist
		}
		d.files[name] = &file{disk: d, name: name}
	}
	return d.files[name], flags, nil
}

func (d *disk) Delete(name string, _ bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[name] == nil {
		return fs.ErrNotExist
	}
	delete(d.files, name)
	return nil
}

func (d *disk) Access(name string, _ vfs.AccessFlag) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files[name] != nil, nil
}

func (d *disk) FullPathname(name string) (string, error) { return name, nil }
