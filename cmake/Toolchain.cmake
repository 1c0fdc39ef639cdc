if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The library finds the dpm program at ../bin from itself, in the build tree as in an installed one.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
if(DPM_WERROR)
  add_compile_options(-Werror)
endif()
add_link_options(LINKER:--as-needed)

if(DPM_SANITIZE)
  add_compile_options(-fsanitize=${DPM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # Clang 14 cannot assemble a coroutine with this check.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fno-sanitize=function>)
  add_link_options(-fsanitize=${DPM_SANITIZE})
endif()
