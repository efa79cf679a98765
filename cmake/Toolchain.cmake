# Compiler and linker settings shared by every target.

add_compile_options(-Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(BATON_WERROR)
  add_compile_options(-Werror)
endif()

# -O3 measures no faster, and makes g++ 12 warn falsely about overlapping string copies.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64"
   AND NOT BATON_SANITIZE)
  # g++ would clear a struct of 80 bytes or more with `rep stos`, which takes longer to start than
  # memset takes in all.
  add_compile_options(-mstringop-strategy=libcall)
  # Or it would prefetch for reading where we ask for writing. Older processors ignore the hint.
  add_compile_options(-mprfchw)
  add_compile_options(-fno-plt)
endif()

if(BATON_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -DNDEBUG -D_GLIBCXX_ASSERTIONS")
  if(BATON_SANITIZE MATCHES "undefined" AND NOT BATON_SANITIZE MATCHES "fuzzer")
    # Optimizing code with these checks in it takes far longer than it saves in the tests.
    string(REPLACE "-O1" "-O0" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  endif()
  add_compile_options(-fsanitize=${BATON_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${BATON_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Instrumentation confuses the first analysis. The second objects to fences inside Asio.
    add_compile_options(-Wno-maybe-uninitialized -Wno-tsan)
  endif()
  find_package(absl CONFIG REQUIRED)
  if(BATON_SANITIZE MATCHES "address" AND absl_VERSION VERSION_GREATER_EQUAL 20230125)
    # Abseil's hash tables are partly in its library, which is not instrumented. So the part in its
    # headers must keep the usual layout, and must not poison the slots that the library hands out.
    add_compile_definitions(NDEBUG_SANITIZER
                            __asan_poison_memory_region=__asan_unpoison_memory_region)
    # The headers compare a function's address with null as a constant, which g++ refuses to do
    # under these checks. ASan still reports the use of a null pointer.
    add_compile_options(
      $<$<CXX_COMPILER_ID:GNU>:-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute>)
  endif()
endif()

# Headers take most of the time of each file, so a whole build in groups takes less than half as long.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the files of each target in groups")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
if(CMAKE_UNITY_BUILD)
  # A group includes its files by absolute path, and g++ then takes them for headers.
  add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  if(NOT BATON_SANITIZE)
    # It also uses up the allowance for inlining, which g++ reckons for each compilation.
    add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)
  endif()
endif()

if(BATON_PAUSE_POINTS)
  add_compile_definitions(BATON_PAUSE_POINTS)
endif()

find_program(BATON_CCACHE ccache)
if(BATON_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With paths relative to the checkout, a second clone hits the cache of the first.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_NOHASHDIR=1 ${BATON_CCACHE})
endif()
