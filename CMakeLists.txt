cmake_minimum_required(VERSION 3.22)
project(gpuden VERSION 0.2.0 LANGUAGES C CXX)

option(GPUDEN_TESTS "Build the unit tests and the stand-in driver libraries" OFF)
option(GPUDEN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GPUDEN_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
# The packaged CMake target links a shared library, and the binary must need libc alone.
find_path(TOMLPLUSPLUS_INCLUDE toml++/toml.h REQUIRED)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
if(GPUDEN_WERROR)
  add_compile_options(-Werror)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/cli/main\\.cpp$")
add_library(gpuden_core STATIC ${core_sources})
target_include_directories(gpuden_core PUBLIC src)
target_include_directories(gpuden_core SYSTEM PUBLIC ${TOMLPLUSPLUS_INCLUDE}
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(gpuden_core PUBLIC nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS} rt)
target_precompile_headers(gpuden_core PRIVATE <algorithm> <array> <chrono> <functional> <map> <memory> <optional>
                          <set> <span> <string> <variant> <vector> <fmt/core.h>)
set_source_files_properties(src/sys/format.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/cli/parse.cpp PROPERTIES COMPILE_DEFINITIONS GPUDEN_VERSION="${PROJECT_VERSION}")

add_executable(gpuden src/cli/main.cpp)
target_link_libraries(gpuden PRIVATE gpuden_core)

if(GPUDEN_SANITIZE)
  # The vptr check needs spare descriptors, which tests take away.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_compile_options(gpuden_core PUBLIC ${sanitizers} -D_GLIBCXX_ASSERTIONS)
  target_link_options(gpuden_core PUBLIC ${sanitizers} LINKER:--gc-sections)
else()
  target_link_options(gpuden PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed,-z,now)
endif()

include(GNUInstallDirs)
install(TARGETS gpuden)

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
install(FILES packaging/apparmor DESTINATION ${share}/gpuden)
install(FILES README.md LICENSE packaging/NOTICE packaging/gpuden.toml TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(GPUDEN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(simulate bench/simulate.cpp)
  target_link_libraries(simulate PRIVATE gpuden_core)
endif()
