# Writes descriptions.cpp, which defines what microbench/descriptions.hpp declares.
#   cmake "-DBENCHMARKS=name;worker;file;..." -DSHARED=shared_parameters.yaml -P EmbedDescriptions.cmake
cmake_minimum_required(VERSION 3.25)

while(BENCHMARKS)
  list(POP_FRONT BENCHMARKS name worker file)
  file(READ "${file}" source)
  string(FIND "${source}" "\n*/" end)
  string(SUBSTRING "${source}" 0 ${end} comment)
  if(end EQUAL -1 OR NOT comment MATCHES "^/\\* benchmark:(.*)")
    message(FATAL_ERROR "${file} must start with a comment `/* benchmark:`; see CONTRIBUTING.md")
  endif()
  string(APPEND rows "{\"${name}\", \"${worker}\", R\"yaml(${CMAKE_MATCH_1})yaml\"},\n")
endwhile()
file(READ "${SHARED}" shared)

file(WRITE descriptions.cpp "#include \"microbench/descriptions.hpp\"
namespace fleetvet::microbench {
std::vector<Description> descriptions() { return {${rows}}; }
std::string_view shared_parameters() { return R\"yaml(${shared})yaml\"; }
}
")
