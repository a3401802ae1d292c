# Sourced by the launchers, which set `root`. `keep_built MODULE WORDS` builds that module's jar if a source has changed,
# says so on standard error, and sets `jar` and JAVA_HOME.
. "$root/scripts/jdk.sh"

is_built() {
  [ -f "$jar" ] && [ -f "$stamp" ] &&
    [ -z "$(find "$root/pom.xml" "$root"/cistern-*/pom.xml "$root"/cistern-*/src/main -newer "$stamp" -print -quit)" ]
}

keep_built() {
  find_jdk || exit 2
  local target=$root/$1/target
  # Dated from the start of the last good build, so that an edit made during it is not missed.
  local stamp=$target/launcher.stamp
  jar=$target/$1.jar
  is_built && return
  mkdir -p "$target" || exit 2
  (
    # Commands that start together must not build over one another.
    if command -v flock >/dev/null; then flock 9; fi
    is_built && exit
    echo "Building $2..."
    touch "$stamp.next" && "$root/build" --quiet package -Dquick -pl "$1" -am && mv "$stamp.next" "$stamp"
  ) 9>"$target/launcher.lock" </dev/null >&2 || exit 2
}
