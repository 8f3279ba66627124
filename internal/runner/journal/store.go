package journal

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// The errors of Open that no retry can mend, and the one that a retry will.
var (
	ErrCorrupt = errors.New("the journal is corrupt")
	ErrTooNew  = errors.New("the journal was written by a newer version of Parley")
	ErrLocked  = errors.New("another runner still holds the journal")
)

// migrations[n] takes a journal from version n to version n+1. A released entry never changes.
var migrations = []string{`
	CREATE TABLE journal (id TEXT NOT NULL) STRICT;
	CREATE TABLE events (
		seq  INTEGER PRIMARY KEY,
		time INTEGER NOT NULL, -- microseconds since 1970
		turn TEXT NOT NULL,
		kind TEXT NOT NULL,
		body TEXT NOT NULL,    -- JSON
		sum  INTEGER NOT NULL  -- CRC-32 of the other columns, which SQLite itself does not check
	) STRICT;`, `
	ALTER TABLE events ADD COLUMN packed BLOB; -- a large body, or a run of deltas, compressed`, `
	-- No table changes. An older build would read a turn without its attachments.`,
}

// The two ways to connect. The writer's one connection holds the file's lock until it is closed.
const (
	asWriter = "_pragma=locking_mode(EXCLUSIVE)&_pragma=synchronous(FULL)&_txlock=exclusive"
	asReader = "mode=ro"
	// The state is kept in memory, and the runner's root file system is read-only.
	frugally = "&_pragma=cache_size(-64)&_pragma=temp_store(MEMORY)"
)

// store is the SQLite file.
type store struct {
	db      *sql.DB
	version int
	packer  packer
}

// withStore connects to the file, checks its version and its structure, and only then calls use. If
// any of that fails it closes the store.
func withStore(path, how string, use func(*store) error) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: how + frugally}).String())
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1)
	s := &store{db: db}
	if err = s.check(); err == nil {
		err = use(s)
	}
	if err != nil {
		return errors.Join(classify(err), db.Close())
	}
	return nil
}

func (s *store) check() error {
	var verdict string
	var tables int
	ctx := context.Background()
	if err := s.db.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&s.version); err != nil {
		return err
	}
	if s.version > len(migrations) {
		return fmt.Errorf("%w: it has format %d, and this runner reads up to %d", ErrTooNew, s.version, len(migrations))
	}
	if err := s.db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return fmt.Errorf("%w: %s", ErrCorrupt, strings.Join(strings.Fields(verdict), " "))
	}
	if err := s.db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema`).Scan(&tables); err != nil {
		return err
	}
	if s.version < 0 || s.version == 0 && tables > 0 {
		return fmt.Errorf("%w: it is a database, but in no format of Parley's", ErrCorrupt)
	}
	return nil
}

func (s *store) isNew() bool { return s.version == 0 }

// prepare makes the file ready for writes, and takes its lock. It writes only to a new file.
func (s *store) prepare() error {
	_, err := s.db.ExecContext(context.Background(), `PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 256; BEGIN EXCLUSIVE; COMMIT`)
	if err != nil || !s.isNew() {
		return err
	}
	return s.transact(func(tx *sql.Tx) error {
		_, err := tx.ExecContext(context.Background(), `INSERT INTO journal VALUES (?)`, strings.ToLower(rand.Text()))
		return err
	})
}

func (s *store) migrate(tx *sql.Tx) error {
	for next := s.version; next < len(migrations); next++ {
		if _, err := tx.ExecContext(context.Background(), fmt.Sprintf("%s\nPRAGMA user_version = %d", migrations[next], next+1)); err != nil {
			return fmt.Errorf("migrating to format %d: %w", next+1, err)
		}
	}
	return nil
}

func (s *store) id() (id string, err error) {
	err = s.db.QueryRowContext(context.Background(), `SELECT id FROM journal`).Scan(&id)
	return id, err
}

// transact writes in the present format, to which it brings the file first.
// It takes no context: a commit that has begun must end, or its outcome would be unknown.
func (s *store) transact(work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // this fails after a commit, or if SQLite has rolled back by itself
	if err := s.migrate(tx); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.version = len(migrations)
	return nil
}

// checkpoint moves SQLite's log into the database, and gives the log's space back to the volume.
func (s *store) checkpoint() error {
	_, err := s.db.ExecContext(context.Background(), `PRAGMA wal_checkpoint(TRUNCATE)`)
	return err
}

func (s *store) insert(events []Event) error {
	// A transaction that fails must leave the packer as it was.
	packer := s.packer
	err := s.transact(func(tx *sql.Tx) error { return packer.insert(tx, events) })
	if err == nil {
		s.packer = packer
	}
	return err
}

// errEnough ends a scan early.
var errEnough = errors.New("the scan has what it needs")

// scan checks and visits the events of the rows that the condition selects, in order.
func (s *store) scan(where string, visit func(*Event) error, args ...any) error {
	return s.scanRows(where, func(events []Event, _ int) error {
		for i := range events {
			if err := visit(&events[i]); err != nil {
				return err
			}
		}
		return nil
	}, args...)
}

// scanRows gives visit the events of each row, and their size in bytes.
func (s *store) scanRows(where string, visit func(events []Event, size int) error, args ...any) error {
	// A run of deltas has its text looked up while the rows are still open, so both need the one connection.
	conn, err := s.db.Conn(context.Background())
	if err != nil {
		return classify(err)
	}
	defer conn.Close()
	query := selectRows
	if s.version == 1 {
		query = selectFormat1Rows
	}
	rows, err := conn.QueryContext(context.Background(), query+where+` ORDER BY seq`, args...)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	reader := rowReader{db: conn}
	for rows.Next() {
		r, err := scanRow(rows.Scan)
		if err != nil {
			return err
		}
		events, size, err := reader.events(r)
		if err != nil {
			return err
		}
		if err := visit(events, size); err != nil {
			return err
		}
	}
	return classify(rows.Err())
}

// lastSeq also checks that no event is missing.
func (s *store) lastSeq() (int64, error) {
	const query = `SELECT coalesce(sum(iif(kind = '` + runKind + `', seq - (body ->> 'first') + 1, 1)), 0), coalesce(max(seq), 0) FROM events`
	var count, last int64
	if err := s.db.QueryRowContext(context.Background(), query).Scan(&count, &last); err != nil {
		return 0, classify(err)
	}
	if count != last {
		return 0, fmt.Errorf("%w: it has %d of its %d events", ErrCorrupt, count, last)
	}
	return last, nil
}

func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return codes.SQLITE_OK
}

func classify(err error) error {
	switch c := code(err); {
	case errors.Is(err, ErrCorrupt):
	case c == codes.SQLITE_BUSY:
		return ErrLocked
	// The statements are fixed, so a plain error means that a table is not as it should be.
	case c == codes.SQLITE_CORRUPT, c == codes.SQLITE_NOTADB, c == codes.SQLITE_ERROR, errors.Is(err, sql.ErrNoRows):
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return err
}

// outOfSpace includes I/O errors, which is how SQLite reports a quota.
func outOfSpace(err error) bool {
	return code(err) == codes.SQLITE_FULL || code(err) == codes.SQLITE_IOERR
}
