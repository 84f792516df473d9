#!/usr/bin/env bash
# Builds the Dockerfile with buildah, and saves the image as an OCI archive.
# It pulls nothing: the Go image that the Dockerfile starts from is made of this machine's Go.
set -euo pipefail

usage() {
	cat <<-END
		Usage: task image -- [FLAG...]
		  --name REPOSITORY[:TAG]  the image's name (default: localhost/rollcall, tagged with the version)
		  --arch ARCH              amd64 or arm64 (default: this machine's)
		  --ca-file FILE           the CA roots to put in the image (default: this machine's)
		  --out FOLDER             where to write the archive (default: dist)
	END
}

name=localhost/rollcall arch=$(go env GOHOSTARCH) roots=/etc/ssl/certs/ca-certificates.crt out=dist
flags=$(getopt --name "task image" --options h --longoptions help,name:,arch:,ca-file:,out: -- "$@")
eval set -- "$flags"
while [[ $1 != -- ]]; do
	case $1 in
	--name) name=$2 ;;
	--arch) arch=$2 ;;
	--ca-file) roots=$2 ;;
	--out) out=$2 ;;
	*) usage; exit ;;
	esac
	shift 2
done
(($# == 1)) || { echo "task image takes only flags, but got $2" >&2; exit 2; }
grep -qs 'BEGIN CERTIFICATE' "$roots" || { echo "$roots holds no PEM certificate: name a file of CA roots with --ca-file" >&2; exit 1; }

source=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
buildah=(buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run")
trap '"${buildah[@]}" rmi --all --force >/dev/null; rm -rf "$work"' EXIT

# The Go image: the programs that the Dockerfile runs, and the libraries that they load.
# The toolchain and its caches are mounted, not copied.
for program in /bin/sh /bin/mkdir "$(command -v git)"; do
	for file in "$program" $(ldd "$program" | grep -o '/[^ ]*'); do
		install -D "$file" "$work/go/$file"
	done
done
install -D -m 0644 "$roots" "$work/go/etc/ssl/certs/ca-certificates.crt"
mkdir "$work/go/tmp"
container=$("${buildah[@]}" from scratch)
"${buildah[@]}" copy --quiet "$container" "$work/go" /
"${buildah[@]}" config --env "PATH=/go/root/bin:/bin:$(dirname "$(command -v git)")" \
	--env GOMODCACHE=/go/modules --env GOCACHE=/go/cache --env GOPROXY=off "$container"
"${buildah[@]}" commit --quiet --rm "$container" localhost/go >/dev/null

go -C "$source" mod download
mkdir -p "$(go env GOCACHE)" "$out"
"${buildah[@]}" build --isolation chroot --pull-never --quiet --timestamp 0 --tag localhost/built \
	--platform "linux/$arch" --build-arg GO_IMAGE=localhost/go --output "type=local,dest=$work/built" \
	--volume "$(go env GOROOT):/go/root:ro" --volume "$(go env GOMODCACHE):/go/modules" --volume "$(go env GOCACHE):/go/cache" \
	"$source" >/dev/null

# The tag agrees with "rollcall version", in the characters that a tag allows.
version=$(go version -m "$work/built/bin/rollcall" | awk '$1 == "mod" { print $3 }' | tr + - | tr -d '()')
# A colon before the last slash belongs to the registry's port.
if [[ ${name##*/} != *:* ]]; then
	name+=:$version
fi
"${buildah[@]}" push --quiet localhost/built "oci-archive:$out/rollcall_image_$arch.tar:$name"
echo "$out/rollcall_image_$arch.tar holds $name"
