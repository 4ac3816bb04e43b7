cmake_minimum_required(VERSION 3.18)
project(gutenbpe LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
option(GUTENBPE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# The core holds the hash of its sources, so that gutenbpe/bpe/core.py can refuse a stale build.
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
     */[a-z]*.cpp */[a-z]*.hpp */[a-z]*.inc CMakeLists.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(name IN LISTS sources)
  file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/${name} digest)
  string(APPEND listing "${name} ${digest}\n")
endforeach()
string(SHA256 source_sha256 "${listing}")
file(CONFIGURE OUTPUT source_hash.hpp
     CONTENT "inline constexpr const char* kSourceSha256 = \"${source_sha256}\";\n")

list(FILTER sources INCLUDE REGEX "\\.cpp$")
nanobind_add_module(_native NOMINSIZE ${sources})
target_include_directories(_native PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(_native PRIVATE -Wall -Wextra -Werror=switch)
if(GUTENBPE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(_native PRIVATE ${sanitizers} -O1 -g -D_GLIBCXX_ASSERTIONS)
  target_link_options(_native PRIVATE ${sanitizers})
endif()

install(TARGETS _native LIBRARY DESTINATION gutenbpe)

# A wheel that is built from a clean checkout names its commit, for the provenance.
if(SKBUILD_STATE STREQUAL "wheel" AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/../../.git)
  execute_process(COMMAND git status --porcelain -- . ../gutenbpe ../../pyproject.toml
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                  OUTPUT_VARIABLE edits RESULT_VARIABLE failed)
  execute_process(COMMAND git rev-parse --verify --quiet HEAD
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} OUTPUT_VARIABLE commit)
  if(NOT failed AND NOT edits AND commit)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/_commit.txt "${commit}")
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_commit.txt DESTINATION gutenbpe)
  endif()
endif()
