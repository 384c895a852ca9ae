# The three header-only libraries that gpuden needs. The system's copies come first. `pip install` cannot ask for root, so
# a missing one is unpacked in the build folder: from the distribution's package if apt has it, and else from its makers.

include(FetchContent)

function(unpack_package package folder)
  file(MAKE_DIRECTORY ${folder})
  execute_process(COMMAND apt-get download -qq ${package} WORKING_DIRECTORY ${folder} OUTPUT_QUIET ERROR_QUIET)
  file(GLOB archive ${folder}/*.deb)
  if(archive)
    execute_process(COMMAND dpkg-deb --extract ${archive} ${folder} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endfunction()

function(find_headers variable header package repository commit)
  find_path(${variable} ${header})
  if(NOT ${variable})
    unpack_package(${package} ${CMAKE_BINARY_DIR}/headers/${package})
    find_path(${variable} ${header} HINTS ${CMAKE_BINARY_DIR}/headers/${package}/usr/include)
  endif()
  if(NOT ${variable})
    message(STATUS "${header} is not installed (${package} has it), so it is fetched from ${repository}")
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${commit} GIT_SUBMODULES "" SOURCE_SUBDIR include)
    FetchContent_MakeAvailable(${package})
    find_path(${variable} ${header} HINTS ${${package}_SOURCE_DIR}/include REQUIRED)
  endif()
endfunction()

# The commits are those of fmt 11.2.0, nlohmann-json 3.11.3 and toml++ 3.4.0.
find_headers(FMT_INCLUDE fmt/format.h libfmt-dev
             https://github.com/fmtlib/fmt 40626af88bd7df9a5fb80be7b25ac85b122d6c21)
find_headers(JSON_INCLUDE nlohmann/json.hpp nlohmann-json3-dev
             https://github.com/nlohmann/json 9cca280a4d0ccf0c08f47a99aa71d1b0e52f8d03)
find_headers(TOMLPLUSPLUS_INCLUDE toml++/toml.h libtomlplusplus-dev
             https://github.com/marzer/tomlplusplus 30172438cee64926dc41fdd9c11fb3ba5b2ba9de)
