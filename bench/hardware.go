package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// defaultDir prefers /var/tmp, since many systems keep /tmp in memory.
func defaultDir() string {
	const persistent = "/var/tmp"
	if _, err := os.Stat(persistent); err == nil {
		return persistent
	}
	return os.TempDir()
}

// inspectHardware describes the machine and the disk that holds dir.
func inspectHardware(dir string) (string, error) {
	fs := fileSystem(dir)
	if fs == "tmpfs" || fs == "ramfs" {
		return "", fmt.Errorf("%s is in memory, where an fsync is free; name a directory on a disk with -dir", dir)
	}
	fsync, err := fsyncTime(dir)
	if err != nil {
		return "", fmt.Errorf("time an fsync in -dir: %w", err)
	}
	return fmt.Sprintf("Machine: %d cores of %s; %s with a %.2f ms fsync; %s %s/%s",
		runtime.NumCPU(), cpuModel(), fs, fsync.Seconds()*1000, runtime.Version(), runtime.GOOS, runtime.GOARCH), nil
}

// fsyncTime returns the median time to overwrite and sync one page, as a commit to a log does.
func fsyncTime(dir string) (_ time.Duration, err error) {
	file, err := os.CreateTemp(dir, tempPrefix)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()

	page, times := make([]byte, 4096), make([]float64, 100)
	for i := range times {
		start := time.Now()
		if _, err := file.WriteAt(page, 0); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
		times[i] = float64(time.Since(start))
	}
	return time.Duration(median(times)), nil
}

func cpuModel() string {
	for _, line := range procLines("cpuinfo") {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return "an unknown processor"
}

// fileSystem returns the type of the innermost mount that holds dir.
func fileSystem(dir string) string {
	kind := "an unknown file system"
	path, err := filepath.Abs(dir)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return kind
	}
	longest := 0
	for _, line := range procLines("mounts") {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		mount := strings.TrimSuffix(fields[1], "/") + "/"
		if strings.HasPrefix(path+"/", mount) && len(mount) >= longest {
			kind, longest = fields[2], len(mount)
		}
	}
	return kind
}

// procLines returns nothing on a system without /proc.
func procLines(name string) []string {
	text, err := os.ReadFile(filepath.Join("/proc", name))
	if err != nil {
		return nil
	}
	return strings.Split(string(text), "\n")
}
