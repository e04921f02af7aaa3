# Defines the target `native_libraries`: the pinned builds of tools/native_libraries.txt, or those in a given prefix.

set(HEADRACE_LIBRARY_PREFIX "$ENV{HEADRACE_LIBRARY_PREFIX}" CACHE PATH
    "A prefix that holds the native libraries. If empty, the pinned builds are downloaded")

set(library_prefix ${HEADRACE_LIBRARY_PREFIX})
if(NOT library_prefix)
  set(pins ${PROJECT_SOURCE_DIR}/tools/native_libraries.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pins})
  set(library_prefix ${PROJECT_BINARY_DIR}/libraries)
  if(${pins} IS_NEWER_THAN ${library_prefix}/fetched)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
    message(STATUS "Fetching the native libraries")
    execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/fetch_libraries.py ${library_prefix}
                    COMMAND_ERROR_IS_FATAL ANY)
    file(TOUCH ${library_prefix}/fetched)
  endif()
endif()

# Appends to `list` the first of the file names that the prefix holds.
function(append_library list)
  find_library(library NAMES ${ARGN} PATHS ${library_prefix} PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE}
               NO_DEFAULT_PATH NO_CACHE REQUIRED)
  set(${list} ${${list}} ${library} PARENT_SCOPE)
endfunction()

foreach(name zstd lz4 bz2)
  append_library(static_libraries lib${name}.a)
endforeach()
foreach(name deflate isal hwy brotlidec brotlicommon uring simdjson simdutf utf8proc)
  append_library(shared_libraries lib${name}.so)
endforeach()

find_package(Threads REQUIRED)
add_library(native_libraries INTERFACE)
target_include_directories(native_libraries SYSTEM INTERFACE ${library_prefix}/include)
target_link_libraries(native_libraries INTERFACE ${static_libraries} ${shared_libraries} Threads::Threads)
# Each further target costs compile time and a test run, and the kernels gain nothing from the later AVX-512 sets.
target_compile_definitions(native_libraries INTERFACE "HWY_DISABLED_TARGETS=(~(HWY_SSE2|HWY_SSE4|HWY_AVX2|HWY_AVX3))")
