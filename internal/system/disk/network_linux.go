package disk

import (
	"io/fs"
	"syscall"
)

// networkTypes has the names of file systems, by the numbers that statfs gives. FUSE does not
// say what is behind it, and mostly that is another machine, or a virtual machine's host.
var networkTypes = map[uint32]string{
	0x00006969: "NFS", 0x0000517b: "SMB", 0xff534d42: "SMB", 0xfe534d42: "SMB", 0x01021997: "9P",
	0x00c36400: "Ceph", 0x5346414f: "AFS", 0x6b414653: "AFS", 0x73757245: "Coda", 0x0000564c: "NCP",
	0x0bd00bd0: "Lustre", 0x47504653: "GPFS", 0x01161970: "GFS2", 0x7461636f: "OCFS2",
	0x786f4256: "VirtualBox", 0x65735546: "FUSE",
}

// NetworkKind returns the kind of network disk that a file is on, or "" for a local one.
func NetworkKind(path string) (string, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return "", &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return networkTypes[uint32(stat.Type)], nil
}
