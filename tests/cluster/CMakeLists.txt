foreach(name test_deploy test_ssh test_slurm)
  loom_add_test(${name} loom_records loom_test_models)
  target_sources(${name} PRIVATE cluster.c ../cli/fixture.c)
  target_compile_definitions(${name} PRIVATE LOOMTUNE="$<TARGET_FILE:loomtune>"
                             WORKER="$<TARGET_FILE:loomtune-worker>"
                             CROSS_WORKER="${LOOM_PARTS_DIR}/aarch64-linux-gnu/loomtune-worker"
                             WITH_CLUSTER="${PROJECT_SOURCE_DIR}/scripts/with-cluster.sh")
  add_dependencies(${name} loomtune loomtune-worker)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
