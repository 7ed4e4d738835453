package disk

import (
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

// OpenPrivate opens a file with those flags. If there is none, it makes one that only this user can
// open. Windows ignores modes, so the file has an access list of its own from the start. The list
// also names the system and its administrators, who could take any file in any case.
func OpenPrivate(path string, flag int) (*os.File, error) {
	err := createPrivate(path)
	mayExist := flag&os.O_EXCL == 0
	if err != nil && (!mayExist || !errors.Is(err, fs.ErrExist)) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.OpenFile(path, flag&^(os.O_CREATE|os.O_EXCL), 0)
}

// MakePrivate closes a file that exists to other accounts, as if OpenPrivate had made it.
func MakePrivate(path string) error {
	descriptor, err := privateAccessList()
	if err != nil {
		return err
	}
	return writeAccessList(path, descriptor)
}

func createPrivate(path string) error {
	descriptor, err := privateAccessList()
	if err != nil {
		return err
	}
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	attributes := windows.SecurityAttributes{SecurityDescriptor: descriptor}
	attributes.Length = uint32(unsafe.Sizeof(attributes))
	file, err := windows.CreateFile(name, windows.GENERIC_WRITE, shareAll, &attributes, windows.CREATE_NEW, 0, 0)
	if err != nil {
		return err
	}
	return windows.CloseHandle(file)
}

func privateAccessList() (*windows.SECURITY_DESCRIPTOR, error) {
	user, err := currentUser()
	if err != nil {
		return nil, err
	}
	// P takes nothing from the folder's list, and each A allows one account everything.
	return windows.SecurityDescriptorFromString("D:P(A;;FA;;;" + user.String() + ")(A;;FA;;;SY)(A;;FA;;;BA)")
}

func currentUser() (*windows.SID, error) {
	token, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	return token.User.Sid, nil
}

// IsOpenToOthers reports whether the access list of a file allows more accounts than that of a private file.
func IsOpenToOthers(path string) bool {
	descriptor, err := readAccessList(path)
	if err != nil {
		return false
	}
	list, _, err := descriptor.DACL()
	if err != nil || list == nil { // a file without a list is open to all
		return true
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if windows.GetAce(list, i, &entry) != nil || entry.Header.AceType != windows.ACCESS_ALLOWED_ACE_TYPE {
			continue
		}
		if !isTrusted((*windows.SID)(unsafe.Pointer(&entry.SidStart))) {
			return true
		}
	}
	return false
}

// isTrusted reports whether the list of a private file names that account.
func isTrusted(account *windows.SID) bool {
	if account.IsWellKnown(windows.WinLocalSystemSid) || account.IsWellKnown(windows.WinBuiltinAdministratorsSid) {
		return true
	}
	user, err := currentUser()
	return err == nil && account.Equals(user)
}

// MakePrivateCommand is the command with which a file's owner closes it to others.
const MakePrivateCommand = `icacls FILE /inheritance:r /grant:r "%USERNAME%:F"`

// CopyAccessList gives the file at path the access list of the one at model. It ignores
// failures: FAT has no lists, and only a file's owner may be able to change its list.
func CopyAccessList(path, model string) {
	if descriptor, err := readAccessList(model); err == nil {
		_ = writeAccessList(path, descriptor)
	}
}

func readAccessList(path string) (*windows.SECURITY_DESCRIPTOR, error) {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err == nil && descriptor == nil {
		return nil, errors.ErrUnsupported
	}
	return descriptor, err
}

// writeAccessList gives a file exactly the list in a descriptor, with nothing from its folder's.
func writeAccessList(path string, descriptor *windows.SECURITY_DESCRIPTOR) error {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	file, err := windows.CreateFile(name, windows.WRITE_DAC, shareAll, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		return err
	}
	err = windows.SetKernelObjectSecurity(file, windows.DACL_SECURITY_INFORMATION, descriptor)
	return errors.Join(err, windows.CloseHandle(file))
}
