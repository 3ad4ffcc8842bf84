# What scripts/try-windows does inside its chroot. Each argument names a step.
set -euo pipefail
export USER="Zoë Müller"  # so that every path has a space and an accent in it
export WINEPREFIX=/trial/prefix WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=d;mshtml=d;winemenubuilder.exe=d;winedbg.exe=d"
export KMP_AFFINITY=disabled  # torch's OpenMP asks for more about the processor than Wine can tell
export OMP_NUM_THREADS=1
profile=$WINEPREFIX/drive_c/users/$USER
program=$profile/AppData/Local/Programs/FundusViewer
shortcut="$profile/AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Fundus Viewer.lnk"
results=$profile/Documents/Results
clinic="$profile/Documents/Fundus Viewer/Clinic"
core_tests=(tests/test_{analyse,child,deletion,exports,folders,formats,kills,letter,measures,migration,oct,sheets,study}.py)
export PYTHONPATH='Z:\trial\test-packages'  # which the Start menu and the command must ignore
cd /trial/checkout

# Wine's C library lacks crealf, which NumPy needs. Python starts only if its output is a pipe.
windows() { WINEDLLOVERRIDES="$WINEDLLOVERRIDES;ucrtbase,mscms=n,b" wine "$@" 2>&1 < <(:) | cat; }
python() { PYTHONIOENCODING=utf-8 windows "$program/py/python.exe" "$@"; }
fundus-viewer() { windows "$program/bin/fundus-viewer.exe" "$@"; }
on_windows() { winepath --windows "$1"; }
hashes() { find "$profile/Documents" "$program/Kept" -type f -exec sha256sum {} + | sort; }

# Qt calls Windows' own icuuc.dll. This one passes each call on to ICU's build, whose names end in its version.
add_icu() {
  local system=$1
  cp /trial/libraries/Library/bin/icu{uc,dt}78.dll "$system"
  {
    echo EXPORTS
    grep -aoP '\b(ucnv|UCNV)_\w+(?=_78\x00)' "$system/icuuc78.dll" | sort -u | sed 's/.*/& = icuuc78.&_78/'
  } >/tmp/icuuc.def
  x86_64-w64-mingw32-ld --shared --entry 0 -o "$system/icuuc.dll" /tmp/icuuc.def
}

# Qt asks for the screen's colour profile, with a call that ends the program under Wine. This library says there is none.
add_mscms() {
  local system=$1 call
  for call in OpenColorProfileW WcsCreateIccProfile GetColorProfileFromHandle CloseColorProfile; do
    echo ".globl $call; $call: xor %eax, %eax; ret"
  done | x86_64-w64-mingw32-as -o /tmp/mscms.o
  x86_64-w64-mingw32-ld --shared --entry 0 --export-all-symbols -o "$system/mscms.dll" /tmp/mscms.o
}

step_prepare() {
  rm -rf "$WINEPREFIX"
  wineboot --init
  wineserver --wait
  cp /trial/libraries/ucrtbase.dll "$WINEPREFIX/drive_c/windows/system32"
  add_icu "$WINEPREFIX/drive_c/windows/system32"
  add_mscms "$WINEPREFIX/drive_c/windows/system32"
}

step_install() {
  wine /trial/setup.exe /S
  test -f "$shortcut"
  wineserver --wait  # the next program to start reads the new PATH
  windows cmd /c fundus-viewer methods
}

step_analyse() {
  rm -rf "$results"
  fundus-viewer analyse 'Z:\trial\images' --out "$(on_windows "$results")"
  python compare.py 'Z:\trial\linux' "$(on_windows "$results")"
  ls "$results"/reports/*.pdf
}

step_train() {
  local model
  model=$(on_windows "$profile/Documents/wnet.safetensors")
  fundus-viewer train wnet 'Z:\trial\images' --epochs 2 --out "$model"
  python -m pip --version
}

step_window() {
  rm -rf /trial/pictures "$clinic"
  mkdir /trial/pictures
  windows start /wait "$(on_windows "$program/py/pythonw.exe")" reading.py 'Z:\trial\images' 'Z:\trial\pictures' ||
    cat /trial/pictures/failure.txt
  test -s /trial/pictures/letter.pdf
  python start_menu.py "$(on_windows "$shortcut")" "$(on_windows "$clinic")" 'Z:\trial\pictures\start-menu.png'
}

step_tests() {
  python -m pytest -q -p no:cacheprovider ${TESTS:-${core_tests[@]}}
}

# A study is safe even in the program's own folder. The upgrade waits for the program to close.
step_upgrade() {
  cp -r "$results/study" "$program/Kept"
  touch "$program/py/of-the-last-version"
  local before
  before=$(hashes)
  python -c 'import subprocess; assert subprocess.call(["Z:/trial/setup.exe", "/S"]) == 2'
  wine /trial/setup.exe /S
  test ! -e "$program/py/of-the-last-version"
  test "$(hashes)" = "$before"
  fundus-viewer check "$(on_windows "$program/Kept")"
}

step_uninstall() {
  local before
  before=$(hashes)
  wine "$program/Uninstall.exe" /S
  wineserver --wait
  test "$(hashes)" = "$before"
  test "$(ls "$program")" = Kept
  test ! -e "$shortcut"
  test "$(grep -c FundusViewer "$WINEPREFIX/user.reg")" = 0
}

if [ $# = 0 ]; then
  set -- prepare install analyse train window tests upgrade uninstall
fi
exec {display}< <(exec Xvfb -displayfd 1 -screen 0 1366x768x24 2>/dev/null)
screen=$!
trap 'wineserver --kill || true; kill $screen || true' EXIT
read -r number <&$display
export DISPLAY=:$number
for step; do
  echo "== $step"
  SECONDS=0
  "step_$step"
  echo "== $step passed in $SECONDS s"
done
