cmake_minimum_required(VERSION 3.22)
project(gpuden VERSION 0.3.0 LANGUAGES C CXX)

option(GPUDEN_TESTS "Build the unit tests and the stand-in driver libraries" OFF)
option(GPUDEN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GPUDEN_UNITY "Compile several files at a time, which speeds up a first build and slows later ones" ON)
option(GPUDEN_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/headers.cmake)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
if(GPUDEN_WERROR)
  add_compile_options(-Werror)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(gpuden_core STATIC ${core_sources})

# Much of a build goes into reading the same headers. So with GPUDEN_UNITY, files are compiled
# in groups that have one from each folder, whose namespaces keep their private names apart.
set_target_properties(gpuden_core PROPERTIES UNITY_BUILD ${GPUDEN_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source ${core_sources})
  string(REGEX MATCH "([a-z]+)/[^/]+$" _ ${source})
  set(folder ${CMAKE_MATCH_1})
  math(EXPR count_${folder} "0${count_${folder}} + 1")
  if(NOT source MATCHES "sys/format.cpp$|cli/parse.cpp$")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${count_${folder}})
  endif()
endforeach()

target_include_directories(gpuden_core PUBLIC src)
target_include_directories(gpuden_core SYSTEM PUBLIC ${FMT_INCLUDE} ${JSON_INCLUDE} ${TOMLPLUSPLUS_INCLUDE})
target_link_libraries(gpuden_core PUBLIC ${CMAKE_DL_LIBS} rt)
target_precompile_headers(gpuden_core PRIVATE <algorithm> <array> <chrono> <functional> <map> <memory> <optional>
                          <set> <span> <string> <variant> <vector> <fmt/core.h>)
set_source_files_properties(src/sys/format.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/cli/parse.cpp PROPERTIES COMPILE_DEFINITIONS GPUDEN_VERSION="${PROJECT_VERSION}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/site/relay.py)
file(READ src/site/relay.py relay)
file(CONFIGURE OUTPUT embedded/relay.py.inc CONTENT [[R"relay(@relay@)relay"]] @ONLY)
target_include_directories(gpuden_core PRIVATE ${CMAKE_BINARY_DIR}/embedded)

add_executable(gpuden src/cli/main.cpp)
target_link_libraries(gpuden PRIVATE gpuden_core)
add_executable(gpuden-guard src/guardd/main.cpp)
target_link_libraries(gpuden-guard PRIVATE gpuden_core)

if(GPUDEN_SANITIZE)
  # The vptr check needs spare descriptors, which tests take away.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_compile_options(gpuden_core PUBLIC ${sanitizers} -D_GLIBCXX_ASSERTIONS)
  # Relocating the sanitizers' tables would take half of each start.
  target_link_options(gpuden_core PUBLIC ${sanitizers} -no-pie LINKER:--gc-sections)
else()
  foreach(program gpuden gpuden-guard)
    target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed,-z,now)
  endforeach()
endif()

if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
  set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)
endif()
include(GNUInstallDirs)
install(TARGETS gpuden)
# `gpuden guard install` looks for it there, and would refuse a Python environment's.
if(NOT SKBUILD)
  install(TARGETS gpuden-guard DESTINATION libexec/gpuden)
  # With this link the unit is on from the start.
  file(CREATE_LINK ../gpuden-restore.service ${CMAKE_BINARY_DIR}/gpuden-restore.service SYMBOLIC)
  install(FILES packaging/gpuden-restore.service DESTINATION lib/systemd/system)
  install(FILES ${CMAKE_BINARY_DIR}/gpuden-restore.service DESTINATION lib/systemd/system/multi-user.target.wants)
endif()

add_executable(describe packaging/describe.cpp)
target_link_libraries(describe PRIVATE gpuden_core)
add_custom_command(OUTPUT gpuden.1 gpuden.bash _gpuden gpuden.fish COMMAND describe . DEPENDS describe)
add_custom_target(manual ALL DEPENDS gpuden.1)
set(made ${CMAKE_BINARY_DIR})
set(share ${CMAKE_INSTALL_DATADIR})
install(FILES ${made}/gpuden.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/gpuden.bash DESTINATION ${share}/bash-completion/completions RENAME gpuden)
install(FILES ${made}/_gpuden DESTINATION ${share}/zsh/site-functions)
install(FILES ${made}/gpuden.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES packaging/apparmor packaging/grafana.json DESTINATION ${share}/gpuden)
install(FILES README.md CHANGELOG.md LICENSE packaging/NOTICE packaging/gpuden.toml TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(GPUDEN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(simulate bench/simulate.cpp)
  target_link_libraries(simulate PRIVATE gpuden_core)
endif()
