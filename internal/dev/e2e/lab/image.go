//go:build linux

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// busyboxFiles lays out an image of this machine's busybox, which must be a static build.
const busyboxFiles = `
install -D "$(command -v busybox)" bin/busybox
for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "bin/$applet"; done
install -d -m 0777 tmp
mkdir www
echo hello >www/index.html
`

// programFiles lays out an image of one program, with the libraries that it is linked to.
const programFiles = `
for file in "$1" $(ldd "$1" | grep -o '/[^ ]*'); do install -D "$file" "./$(realpath -s "$file")"; done
`

// importBusybox gives every node images that run a shell command.
func (l *Lab) importBusybox(command string, names ...string) error {
	// Process 1 ignores a signal for which it has no handler.
	start := fmt.Sprintf(`CMD ["sh", "-c", "trap exit TERM; %s & wait"]`, command)
	for _, name := range names {
		if err := l.importImage(name, start, exec.Command("sh", "-ec", busyboxFiles)); err != nil {
			return err
		}
	}
	return nil
}

// ImportProgram gives every node an image that runs one of this machine's programs.
func (l *Lab) ImportProgram(name, program string) error {
	program, err := exec.LookPath(program)
	if err != nil {
		return fmt.Errorf("%w (CONTRIBUTING.md says how to install it)", err)
	}
	return l.importImage(name, fmt.Sprintf("ENTRYPOINT [%q]", program), exec.Command("sh", "-ec", programFiles, "sh", program))
}

// importImage builds an image of the files that layOut puts in its working folder.
// start is the Dockerfile's line that says what the image runs.
func (l *Lab) importImage(name, start string, layOut *exec.Cmd) error {
	work, err := os.MkdirTemp("", "rollcall-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	files, archive := filepath.Join(work, "files"), filepath.Join(work, "image.tar")
	if err := os.Mkdir(files, 0o700); err != nil {
		return err
	}
	build := exec.Command("buildah", "--storage-driver=vfs", "--root="+filepath.Join(work, "storage"), "--runroot="+filepath.Join(work, "run"),
		"build", "--isolation=chroot", "--file=-", "--tag=docker-archive:"+archive+":"+name, ".")
	build.Stdin = strings.NewReader("FROM scratch\nCOPY . /\nENV PATH=/bin\n" + start + "\n")
	for _, step := range []*exec.Cmd{layOut, build} {
		step.Dir = files
		if out, err := step.CombinedOutput(); err != nil {
			return fmt.Errorf("building the image %s: %w\n%s", name, err, out)
		}
	}
	image, err := os.ReadFile(archive)
	if err != nil {
		return err
	}
	return l.Import(image)
}
