package disk

import (
	"io/fs"
	"os"
)

const noFollow = 0

// giveToOwnerOf has nothing to do, since a new file takes its folder's access list.
func giveToOwnerOf(*os.File, fs.FileInfo) {}
