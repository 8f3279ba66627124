// Package files reads, packs and unpacks the workspace for the live API, beside whatever tool is running.
// Of the agents' homes, it packs and unpacks only the CLIs' state.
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

// answer works through an os.Root, so no path and no link leads out of its folder.
func answer(s *sandbox.FileStream, r sandbox.FileRequest, workspace, homes string) {
	folder := workspace
	if r.Op == sandbox.FilePackStates || r.Op == sandbox.FileUnpackStates {
		folder = homes
	}
	root, err := os.OpenRoot(folder)
	if err == nil {
		defer root.Close()
		switch r.Op {
		case sandbox.FileRead:
			err = read(s, source{root}, string(r.Path))
		case sandbox.FilePack:
			err = pack(s, source{root})
		case sandbox.FileUnpack:
			err = unpack(s, root, intoWorkspace)
		case sandbox.FileMerge:
			err = merge(s, root, string(r.Path))
		case sandbox.FilePackStates:
			err = packStates(s, source{root})
		case sandbox.FileUnpackStates:
			err = unpack(s, root, intoHomes)
		default:
			err = fmt.Errorf("the sandbox has no operation %q", r.Op)
		}
	}
	if err != nil {
		_ = sandbox.Send(s, failure(err)) // the runner may be why it failed
	}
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
	return sandbox.FileReply{Kind: kind, Error: err.Error()}
}
