package mailbox

// UnstoredFolder has an empty file for each node whose upload the mailbox has had no room for. It is named
// by UnstoredName.
const UnstoredFolder = "unstored"

// UnstoredName returns the name of a node's file in UnstoredFolder.
func UnstoredName(node string) string { return UnstoredFolder + "/" + node }
