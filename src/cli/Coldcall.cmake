# coldcall's CMake module, as `coldcall cmake` prints it. It needs CMake 3.21.
#
#   coldcall_profile(<target>)
#     Instruments the target and the libraries of this project that it links. It needs clang.
#
#   coldcall_optimize(<target>
#     PROFILE <file>... | [SERVER <url>] {PROFILE_LABEL <key=value> | JOB <id>}
#     [ALLOCATOR jemalloc|count] [ON_ERROR fail|plain] [OPTIONS <flag of coldcall link>...])
#     Links the target through `coldcall link`, and again whenever the profile changes. It takes clang or GCC.
#
# A library cannot be built both ways at once, so use each function in a build folder of its own.

# As a script, this file records which profile the server has. Its stamp changes only when that does.
if(CMAKE_SCRIPT_MODE_FILE)
  execute_process(COMMAND "${COLDCALL}" find --retries 0 --profile-label "${LABEL}" ${SERVER_FLAG}
    OUTPUT_VARIABLE job RESULT_VARIABLE status ERROR_QUIET TIMEOUT 30)
  # Without an answer the link must run, and report the fault as ON_ERROR asks.
  if(NOT status EQUAL 0)
    set(job "unknown\n")
  endif()
  file(CONFIGURE OUTPUT "${STAMP}" CONTENT "${job}")
  return()
endif()

include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "coldcall needs CMake 3.21 for its linker launchers, and this is ${CMAKE_VERSION}")
endif()
cmake_policy(VERSION 3.21)

function(coldcall_profile target)
  if(ARGN)
    message(FATAL_ERROR "coldcall_profile takes one target, and also got: ${ARGN}")
  endif()
  _coldcall_request(${target} profile)
endfunction()

function(coldcall_optimize target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SERVER;PROFILE_LABEL;JOB;ALLOCATOR;ON_ERROR" "PROFILE;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "coldcall_optimize does not know ${arg_UNPARSED_ARGUMENTS}; put flags after OPTIONS")
  endif()
  if(NOT arg_PROFILE AND NOT arg_PROFILE_LABEL AND NOT arg_JOB)
    message(FATAL_ERROR "coldcall_optimize(${target}) has no profile; give PROFILE, PROFILE_LABEL or JOB")
  endif()
  find_program(COLDCALL coldcall REQUIRED)
  _coldcall_request(${target} optimize)

  set(launcher "${COLDCALL}" link --expect-match)
  foreach(file IN LISTS arg_PROFILE)
    cmake_path(ABSOLUTE_PATH file)
    list(APPEND launcher "${file}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${file}")
  endforeach()
  foreach(keyword SERVER PROFILE_LABEL JOB ALLOCATOR ON_ERROR)
    if(arg_${keyword})
      string(TOLOWER "--${keyword}" flag)
      string(REPLACE "_" "-" flag "${flag}")
      list(APPEND launcher "${flag}" "${arg_${keyword}}")
    endif()
  endforeach()
  list(APPEND launcher ${arg_OPTIONS} --)
  set_target_properties(${target} PROPERTIES C_LINKER_LAUNCHER "${launcher}" CXX_LINKER_LAUNCHER "${launcher}")

  if(arg_ALLOCATOR STREQUAL "jemalloc")
    find_library(COLDCALL_JEMALLOC jemalloc REQUIRED)
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES "${COLDCALL_JEMALLOC}")
  endif()
  if(arg_PROFILE_LABEL)
    _coldcall_follow_label(${target} "${arg_PROFILE_LABEL}" "${arg_SERVER}")
  endif()
endfunction()

# Asks the server in every build, and links the target again if there is a newer profile.
function(_coldcall_follow_label target label server)
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${target}.coldcall-job")
  if(server)
    set(server_flag "-DSERVER_FLAG=--server=${server}")
  endif()
  add_custom_target(${target}_coldcall_job
    COMMAND "${CMAKE_COMMAND}" "-DCOLDCALL=${COLDCALL}" "-DLABEL=${label}" "-DSTAMP=${stamp}" ${server_flag}
      -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    BYPRODUCTS "${stamp}" COMMENT "Looking for the newest profile of ${target}" VERBATIM)
  add_dependencies(${target} ${target}_coldcall_job)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${stamp}")
endfunction()

function(_coldcall_request target mode)
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
    message(FATAL_ERROR "coldcall_${mode}: ${target} is not linked; name the executable or shared library that uses it")
  endif()
  foreach(language C CXX)
    set(compiler "${CMAKE_${language}_COMPILER_ID}")
    if(NOT compiler OR compiler MATCHES "Clang" OR (compiler STREQUAL "GNU" AND mode STREQUAL "optimize"))
      continue()
    endif()
    set(wanted "clang's")
    if(mode STREQUAL "optimize")
      set(wanted "clang's or GCC's")
    endif()
    message(FATAL_ERROR "coldcall_${mode}: the ${language} compiler is ${compiler}; set CMAKE_${language}_COMPILER to ${wanted}")
  endforeach()
  # The target's libraries are known only when the whole project has been read.
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [[${CMAKE_SOURCE_DIR}]] CALL _coldcall_set_flags ${target} ${mode})")
endfunction()

function(_coldcall_set_flags target mode)
  _coldcall_built_targets(${target} members)
  set(has_cxx FALSE)
  foreach(member IN LISTS members)
    _coldcall_set_compile_flags(${member} ${mode})
    get_target_property(sources ${member} SOURCES)
    get_target_property(type ${member} TYPE)
    # Another shared library is linked on its own.
    if(sources MATCHES "\\.(cpp|cc|cxx|c\\+\\+|C)(;|$)" AND (member STREQUAL target OR NOT type STREQUAL "SHARED_LIBRARY"))
      set(has_cxx TRUE)
    endif()
  endforeach()
  if(mode STREQUAL "optimize")
    # With LTO, GCC generates the code in the link.
    set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS "$<$<LINK_LANG_AND_ID:C,GNU>:-ffunction-sections>"
      "$<$<LINK_LANG_AND_ID:CXX,GNU>:-ffunction-sections>")
  endif()

  # std::string's members are in the C++ library, where no link can reach them, unless the program has its own.
  # C++ may be enabled in a subproject alone, and then the target cannot compile it.
  _coldcall_variable(${target} CMAKE_CXX_COMPILER_LOADED can_compile_cxx)
  if(has_cxx AND can_compile_cxx)
    set(source "${CMAKE_BINARY_DIR}/coldcall_string.cpp")
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include <string>\ntemplate class std::basic_string<char>;\n")
    set_property(TARGET ${target} APPEND PROPERTY SOURCES "${source}")
  endif()
endfunction()

# A variable as the target's own folder has it.
function(_coldcall_variable target name result)
  get_target_property(folder ${target} SOURCE_DIR)
  get_directory_property(value DIRECTORY "${folder}" DEFINITION ${name})
  set(${result} "${value}" PARENT_SCOPE)
endfunction()

function(_coldcall_set_compile_flags target mode)
  get_target_property(earlier ${target} COLDCALL_MODE)
  if(earlier STREQUAL mode)
    return()
  elseif(earlier)
    message(FATAL_ERROR "${target} is under both coldcall_profile and coldcall_optimize; use two build folders")
  endif()
  set_property(TARGET ${target} PROPERTY COLDCALL_MODE ${mode})

  set(clang_flags -fdebug-info-for-profiling)
  if(mode STREQUAL "profile")
    list(APPEND clang_flags -fmemory-profile -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls)
    # Any other program that links an instrumented library needs the runtime too.
    target_link_options(${target} PUBLIC -fmemory-profile LINKER:--build-id)
  else()
    list(APPEND clang_flags -ffunction-sections)
  endif()
  foreach(language C CXX)
    _coldcall_lacks_debug_info(${target} ${language} lacks)
    target_compile_options(${target} BEFORE PRIVATE
      "$<$<COMPILE_LANG_AND_ID:${language},Clang>:${clang_flags};$<${lacks}:-gmlt>>"
      "$<$<COMPILE_LANG_AND_ID:${language},GNU>:-ffunction-sections;-fno-ipa-icf;$<${lacks}:-g1>>")
  endforeach()
endfunction()

# A condition for the configurations whose flags ask for no debug info. The last -g wins, so ours must not follow one that
# asks for more. The target's own options come after ours.
function(_coldcall_lacks_debug_info target language result)
  set(asks_for_more "(^| )-g([23]|gdb[23]?|lldb|dwarf(-[2-5])?)?( |$)")
  _coldcall_variable(${target} CMAKE_${language}_FLAGS common)
  _coldcall_variable(${target} CMAKE_BUILD_TYPE build_type)
  get_target_property(old_style ${target} COMPILE_FLAGS)
  set(condition 1)
  if("${common} ${old_style}" MATCHES "${asks_for_more}")
    set(condition 0)
  endif()
  foreach(configuration IN LISTS CMAKE_CONFIGURATION_TYPES build_type)
    string(TOUPPER "${configuration}" suffix)
    _coldcall_variable(${target} CMAKE_${language}_FLAGS_${suffix} flags)
    if(flags MATCHES "${asks_for_more}")
      set(condition "$<AND:${condition},$<NOT:$<CONFIG:${configuration}>>>")
    endif()
  endforeach()
  set(${result} "${condition}" PARENT_SCOPE)
endfunction()

# The target, and the libraries and object libraries under it that this project compiles.
function(_coldcall_built_targets target result)
  set(pending ${target})
  set(seen "")
  set(built "")
  while(NOT pending STREQUAL "")
    list(POP_FRONT pending name)
    if(NOT TARGET "${name}" OR name IN_LIST seen)
      continue()
    endif()
    list(APPEND seen ${name})
    get_target_property(real ${name} ALIASED_TARGET)
    if(real)
      list(APPEND pending ${real})
      continue()
    endif()
    get_target_property(type ${name} TYPE)
    get_target_property(is_imported ${name} IMPORTED)
    if(NOT is_imported AND NOT type MATCHES "^(INTERFACE_LIBRARY|UTILITY)$")
      list(APPEND built ${name})
    endif()
    # A name may stand inside a generator expression, such as $<TARGET_OBJECTS:core> or $<LINK_ONLY:core>.
    foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES INTERFACE_LINK_LIBRARIES_DIRECT SOURCES INTERFACE_SOURCES)
      get_target_property(value ${name} ${property})
      if(property MATCHES "SOURCES")
        string(REGEX MATCHALL "TARGET_OBJECTS:[^>]+" value "${value}")
      endif()
      # A path or a flag stays one word, so that no part of it is taken for a name.
      string(REGEX MATCHALL "[^;$<>:,]+(::[^;$<>:,]+)*" words "${value}")
      list(APPEND pending ${words})
    endforeach()
  endwhile()
  set(${result} ${built} PARENT_SCOPE)
endfunction()
