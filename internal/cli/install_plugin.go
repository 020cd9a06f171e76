package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/spec"
)

// DevelopmentVersion is the version of a build that is not a release.
const DevelopmentVersion = "dev"

func (a *app) installPluginCommand() *cobra.Command {
	var mirror string
	command := &cobra.Command{
		Use:   "install-plugin",
		Short: "Put this binary where Terraform and OpenTofu find it",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			path, err := installPlugin(mirror, a.version)
			if err != nil {
				return fmt.Errorf("cannot install the plugin: %w. Choose a directory that you may write with --dir", err)
			}
			fmt.Fprintf(a.stdout, "Installed %s\nRequire it as source = %q and run terraform init, with -upgrade if a lock file names an earlier build.\n", path, spec.ProviderAddress)
			return nil
		},
	}
	command.Flags().StringVar(&mirror, "dir", "", "the `directory` of a filesystem mirror (default: the user's plugin directory)")
	return command
}

func userMirror() (string, error) {
	if runtime.GOOS == "windows" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "terraform.d", "plugins"), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".terraform.d", "plugins"), err
}

func installPlugin(mirror, version string) (path string, err error) {
	if mirror == "" {
		if mirror, err = userMirror(); err != nil {
			return "", err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	binary, err := os.Open(self)
	if err != nil {
		return "", err
	}
	defer binary.Close()
	// Terraform passes over a prerelease unless it is asked for by name, and another binary under
	// a version that it has seen fails the lock file's checksum. So each such build gets its own.
	if version == DevelopmentVersion || strings.Contains(version, "SNAPSHOT") {
		info, err := binary.Stat()
		if err != nil {
			return "", err
		}
		version = fmt.Sprintf("0.0.%d", info.ModTime().Unix())
	}
	path = filepath.Join(mirror, filepath.FromSlash(spec.ProviderAddress), version, runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-replication_v"+version)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	return path, replaceFile(path, binary)
}

// replaceFile goes through a temporary file, since the one at path may be running.
func replaceFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Chmod(0o755), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
