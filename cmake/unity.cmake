# Under HEADRACE_UNITY, compiles a target's files of each folder as one, so that they instantiate templates once between
# them. Names in their anonymous namespaces must therefore differ.
function(join_by_folder target)
  if(NOT HEADRACE_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    # A file of vector kernels includes itself once for each instruction set.
    file(STRINGS ${source} dispatches REGEX "foreach_target")
    if(NOT dispatches)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
