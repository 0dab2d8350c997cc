package sqlite

import "io/fs"

// On Windows a new file inherits its directory's access list, as the database did.
func copyOwner(fs.FileInfo, string) {}

// Windows has no call that syncs a directory.
func syncDirectory(string) error { return nil }
