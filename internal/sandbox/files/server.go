// Package files reads, packs and unpacks the workspace for the live API, beside whatever tool is running.
// Of the agents' homes, an export has only the CLIs' state. A snapshot has all of them.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"parley.dev/parley/internal/idle"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/protocol/snapshot"
)

const redial = 50 * time.Millisecond

// Serve is the sandbox's end. It answers requests until the context ends.
func Serve(ctx context.Context, socket, workspace, homes string, rest *idle.Rest) {
	for ctx.Err() == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			time.Sleep(redial)
			continue
		}
		s, detach := sandbox.NewFileStream(conn), context.AfterFunc(ctx, func() { _ = conn.Close() })
		r, err := sandbox.Receive[sandbox.FileRequest](s)
		go func() {
			defer detach()
			defer conn.Close()
			if err == nil {
				defer rest.Work()()
				answer(s, r, workspace, homes)
			}
		}()
	}
}

func answer(s *sandbox.FileStream, r sandbox.FileRequest, workspace, homes string) {
	var err error
	switch r.Op {
	case sandbox.FilePackVolume:
		err = packVolume(s, volumeTrees(workspace, homes))
	case sandbox.FileRestoreVolume:
		err = restoreVolume(s, volumeTrees(workspace, homes))
	case sandbox.FilePackStates, sandbox.FileUnpackStates:
		err = answerIn(homes, s, r)
	default:
		err = answerIn(workspace, s, r)
	}
	if err != nil {
		_ = sandbox.Send(s, failure(err)) // the runner may be why it failed
	}
}

// answerIn works through an os.Root, so no path and no link leads out of its folder.
func answerIn(folder string, s *sandbox.FileStream, r sandbox.FileRequest) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	switch r.Op {
	case sandbox.FileRead:
		return read(s, source{root}, string(r.Path))
	case sandbox.FilePack:
		return pack(s, source{root})
	case sandbox.FileUnpack:
		return unpack(s, root, intoWorkspace)
	case sandbox.FileMerge:
		return merge(s, root, string(r.Path))
	case sandbox.FilePackStates:
		return packStates(s, source{root})
	case sandbox.FileUnpackStates:
		return unpack(s, root, intoHomes)
	default:
		return fmt.Errorf("the sandbox has no operation %q", r.Op)
	}
}

func awaitCommit(s *sandbox.FileStream) error {
	if r, err := sandbox.Receive[sandbox.FileRequest](s); err != nil || r.Op != sandbox.FileCommit {
		return errors.New("the transfer was given up")
	}
	return nil
}

func failure(err error) sandbox.FileReply {
	kind := "refused"
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		kind = "notFound"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		kind = "full"
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: %w", failed.Path, failed.Err)
	}
	return sandbox.FileReply{Kind: kind, Error: err.Error(), Refusal: snapshot.AsRefusal(err)}
}
