# With PYTHONPATH=build/PRESET/python, `import dpm` finds the package, and the package finds this build around it.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/dpm ${CMAKE_CURRENT_BINARY_DIR}/dpm SYMBOLIC)
