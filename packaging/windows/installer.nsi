; Installs for one user, so it needs no administrator. build.py defines PAYLOAD, INSTALLER, VERSION, KILOBYTES
; and LONGEST_PATH. Only the folder "py" is ever removed whole, so a study is safe even beside it.

Target amd64-unicode
SetCompressor lzma  ; not solid, which would first unpack everything into a temporary file
SetCompressorDictSize 1
RequestExecutionLevel user
ManifestDPIAware true

!include LogicLib.nsh
!include MUI2.nsh
!include WinVer.nsh

!define NAME "Fundus Viewer"
!define KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\FundusViewer"
!define ICON "$INSTDIR\fundus-viewer.ico"
!define WINDOW "$INSTDIR\py\pythonw.exe"
!define WINDOW_ARGUMENTS "-I -m fundus_viewer"
!define OLDEST_BUILD 17763  ; Windows 10 version 1809, the oldest that Qt 6 supports
!define MAX_PATH 259

Name "${NAME}"
OutFile "${INSTALLER}"
InstallDir "$LOCALAPPDATA\Programs\FundusViewer"
InstallDirRegKey HKCU "${KEY}" InstallLocation
BrandingText "${NAME} ${VERSION}"
AllowSkipFiles off

!define MUI_ICON "${PAYLOAD}/fundus-viewer.ico"
!define MUI_UNICON "${MUI_ICON}"
!define MUI_WELCOMEPAGE_TEXT "${NAME} outlines geographic atrophy and measures its growth. It is research software, \
  not a medical device.$\n$\nThis installs version ${VERSION} for you alone, in place of any other version. Your \
  studies stay as they are."
!define MUI_FINISHPAGE_TEXT "${NAME} is now in the Start menu."
!define MUI_FINISHPAGE_RUN "${WINDOW}"
!define MUI_FINISHPAGE_RUN_PARAMETERS "${WINDOW_ARGUMENTS}"
!define MUI_FINISHPAGE_RUN_TEXT "Open ${NAME}"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "This removes ${NAME}. Your studies and settings stay as they are."
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Refuse reason
  MessageBox MB_OK|MB_ICONSTOP "${reason}" /SD IDOK
  SetErrorLevel 2
  Quit
!macroend

; Windows lets nobody write to a library that is in use.
!macro WaitUntilClosed
  ${DoWhile} ${FileExists} "$INSTDIR\py\vcruntime140.dll"
    ClearErrors
    FileOpen $0 "$INSTDIR\py\vcruntime140.dll" a
    ${IfNot} ${Errors}
      FileClose $0
      ${Break}
    ${EndIf}
    ${IfNot} ${Cmd} `MessageBox MB_RETRYCANCEL "${NAME} is open. Close it, then press Retry." /SD IDCANCEL IDRETRY`
      SetErrorLevel 2
      Quit
    ${EndIf}
  ${Loop}
!macroend

!macro ChangePath action
  nsExec::Exec '"$INSTDIR\py\python.exe" -I "$INSTDIR\py\user_path.py" ${action} "$INSTDIR\bin"'
  Pop $0
  SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=1000
!macroend

Function .onInit
  ${IfNot} ${AtLeastBuild} ${OLDEST_BUILD}
    !insertmacro Refuse "${NAME} needs Windows 10, version 1809, or later."
  ${EndIf}
  StrLen $0 "$INSTDIR\"
  IntOp $0 $0 + ${LONGEST_PATH}
  ${If} $0 > ${MAX_PATH}
    !insertmacro Refuse "The path $INSTDIR is too long for the files of ${NAME}."
  ${EndIf}
  ${If} ${FileExists} "$INSTDIR\py"
  ${AndIfNot} ${FileExists} "${ICON}"
    !insertmacro Refuse "$INSTDIR\py is not part of ${NAME}, and would be overwritten. Move it first."
  ${EndIf}
FunctionEnd

Section
  !insertmacro WaitUntilClosed
  SetDetailsPrint textonly
  DetailPrint "Copying files. This takes a few minutes."
  SetDetailsPrint none
  RMDir /r "$INSTDIR\py"
  SetOutPath "$INSTDIR"
  File "${PAYLOAD}/fundus-viewer.ico"  ; first, since it marks the folder as ours even if the rest is cut short
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  File "${PAYLOAD}/Licences.txt"
  SetOutPath "$INSTDIR\bin"
  File "${PAYLOAD}/bin/fundus-viewer.exe"
  SetOutPath "$INSTDIR\py"
  File /r "${PAYLOAD}/py/*"

  !insertmacro ChangePath add
  ${If} $0 != 0
    MessageBox MB_OK|MB_ICONEXCLAMATION "${NAME} was copied, but its Python did not run, or could not add the \
      command. Ask whoever looks after this computer to allow the programs in $INSTDIR." /SD IDOK
    SetErrorLevel 1
  ${EndIf}

  SetOutPath "$PROFILE"  ; the folder in which the window starts
  CreateShortcut "$SMPROGRAMS\${NAME}.lnk" "${WINDOW}" "${WINDOW_ARGUMENTS}" "${ICON}"
  WriteRegStr HKCU "${KEY}" DisplayName "${NAME}"
  WriteRegStr HKCU "${KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${KEY}" DisplayIcon "${ICON}"
  WriteRegStr HKCU "${KEY}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${KEY}" UninstallString '"$INSTDIR\Uninstall.exe"'
  WriteRegStr HKCU "${KEY}" QuietUninstallString '"$INSTDIR\Uninstall.exe" /S'
  WriteRegDWORD HKCU "${KEY}" EstimatedSize ${KILOBYTES}
  WriteRegDWORD HKCU "${KEY}" NoModify 1
  WriteRegDWORD HKCU "${KEY}" NoRepair 1
SectionEnd

Section Uninstall
  ${IfNot} ${FileExists} "${ICON}"
    !insertmacro Refuse "${NAME} is not installed in $INSTDIR."
  ${EndIf}
  !insertmacro WaitUntilClosed
  !insertmacro ChangePath remove
  SetDetailsPrint none
  RMDir /r "$INSTDIR\py"
  Delete "$INSTDIR\bin\fundus-viewer.exe"
  RMDir "$INSTDIR\bin"
  Delete "$INSTDIR\Licences.txt"
  Delete "$INSTDIR\Uninstall.exe"
  ${IfNot} ${FileExists} "$INSTDIR\py"
    Delete "${ICON}"
  ${EndIf}
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\${NAME}.lnk"
  Delete "$DESKTOP\${NAME}.lnk"  ; from "fundus-viewer launcher"
  DeleteRegKey HKCU "${KEY}"
SectionEnd
