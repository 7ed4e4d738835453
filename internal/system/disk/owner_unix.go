//go:build unix

package disk

import (
	"io/fs"
	"os"
	"syscall"
)

const noFollow = syscall.O_NOFOLLOW

func giveToOwnerOf(file *os.File, like fs.FileInfo) {
	stat := like.Sys().(*syscall.Stat_t)
	owner := -1
	if os.Geteuid() == 0 {
		owner = int(stat.Uid)
	}
	_ = file.Chown(owner, int(stat.Gid))
}
