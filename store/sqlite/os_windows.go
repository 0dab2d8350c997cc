package sqlite

import "io/fs"

// On Windows a new file inherits its directory's access list, as the database did.
func copyOwner(fs.FileInfo, string) {}
