package journal

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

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
	) STRICT;`,
}

// store is the SQLite file. Its one connection holds the file's lock until it is closed.
type store struct {
	db *sql.DB
	id string
}

func openStore(path string) (_ *store, err error) {
	db, err := sql.Open("sqlite", path+"?_pragma=locking_mode(EXCLUSIVE)&_txlock=exclusive")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	defer func() {
		if err != nil {
			err = errors.Join(classify(err), db.Close())
		}
	}()

	// Nothing is written before the version and the file's structure are known to be good.
	var version int
	if err := db.QueryRowContext(context.Background(), `PRAGMA user_version`).Scan(&version); err != nil {
		return nil, err
	}
	if version > len(migrations) {
		return nil, fmt.Errorf("%w: it has format %d, and this runner reads up to %d", ErrTooNew, version, len(migrations))
	}
	var verdict string
	if err := db.QueryRowContext(context.Background(), `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
		return nil, err
	}
	if verdict != "ok" || version < 0 {
		return nil, fmt.Errorf("%w: format %d, check: %s", ErrCorrupt, version, strings.Join(strings.Fields(verdict), " "))
	}
	if _, err := db.ExecContext(context.Background(), `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
		PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 256`); err != nil {
		return nil, err
	}
	s := &store{db: db}
	return s, s.transact(func(tx *sql.Tx) error { return s.migrate(tx, version) })
}

func (s *store) migrate(tx *sql.Tx, version int) error {
	ctx := context.Background()
	for next := version; next < len(migrations); next++ {
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("%s PRAGMA user_version = %d", migrations[next], next+1)); err != nil {
			return fmt.Errorf("migrating to format %d: %w", next+1, err)
		}
	}
	if version == 0 {
		if _, err := tx.ExecContext(ctx, `INSERT INTO journal VALUES (?)`, strings.ToLower(rand.Text())); err != nil {
			return err
		}
	}
	return tx.QueryRowContext(ctx, `SELECT id FROM journal`).Scan(&s.id)
}

// transact takes no context: a commit that has begun must end, or its outcome would be unknown.
func (s *store) transact(work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // SQLite has often rolled back by itself, and then this fails
		return err
	}
	return tx.Commit()
}

func (s *store) insert(events []Event) error {
	return s.transact(func(tx *sql.Tx) error {
		insert, err := tx.PrepareContext(context.Background(), `INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, e := range events {
			body, err := json.Marshal(e.Body)
			if err != nil {
				return err
			}
			r := row{e.Seq, e.Time.UnixMicro(), e.Turn, e.Body.kind(), body}
			if _, err := insert.ExecContext(context.Background(), r.seq, r.time, r.turn, r.kind, string(r.body), r.sum()); err != nil {
				return err
			}
		}
		return nil
	})
}

// scan checks and visits the events that the condition selects, in order.
func (s *store) scan(where string, visit func(*Event) error) error {
	newBody := map[string]func() Body{}
	for _, build := range bodies {
		newBody[build().kind()] = build
	}
	rows, err := s.db.QueryContext(context.Background(), `SELECT seq, time, turn, kind, body, sum FROM events WHERE `+where+` ORDER BY seq`)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	for rows.Next() {
		var r row
		var sum int64
		if err := rows.Scan(&r.seq, &r.time, &r.turn, &r.kind, &r.body, &sum); err != nil || sum != r.sum() {
			return fmt.Errorf("%w: event %d fails its checksum", ErrCorrupt, r.seq)
		}
		build, known := newBody[r.kind]
		if !known {
			return fmt.Errorf("%w: event %d is of the kind %q", ErrTooNew, r.seq, r.kind)
		}
		e := Event{Seq: r.seq, Time: time.UnixMicro(r.time).UTC(), Turn: r.turn, Body: build()}
		if err := json.Unmarshal(r.body, e.Body); err != nil {
			return fmt.Errorf("%w: event %d: %w", ErrCorrupt, r.seq, err)
		}
		if err := visit(&e); err != nil {
			return err
		}
	}
	return classify(rows.Err())
}

// lastSeq also checks that no event is missing.
func (s *store) lastSeq() (int64, error) {
	var count, last int64
	if err := s.db.QueryRowContext(context.Background(), `SELECT count(*), coalesce(max(seq), 0) FROM events`).Scan(&count, &last); err != nil {
		return 0, classify(err)
	}
	if count != last {
		return 0, fmt.Errorf("%w: it has %d of its %d events", ErrCorrupt, count, last)
	}
	return last, nil
}

type row struct {
	seq, time  int64
	turn, kind string
	body       []byte
}

func (r *row) sum() int64 {
	head := binary.AppendVarint(binary.AppendVarint(nil, r.seq), r.time)
	head = append(head, r.turn+"\n"+r.kind+"\n"...)
	return int64(crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, r.body))
}

func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return codes.SQLITE_OK
}

func classify(err error) error {
	switch c := code(err); {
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
