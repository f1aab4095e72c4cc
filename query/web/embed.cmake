# Writes OUTPUT, the source that defines WebFiles() as the bytes of FILES.
set(entries "")
foreach(path ${FILES})
  cmake_path(GET path FILENAME name)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "    {\"${name}\", \"${escaped}\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"query/web/web_files.h\"

using std::string_view_literals::operator\"\"sv;

std::span<const fleetprof::WebFile> fleetprof::WebFiles() {
  static constexpr WebFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
