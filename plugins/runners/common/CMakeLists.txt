# What the built-in runners share. Like them, it sees the public headers alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(runner_common STATIC ${sources})
target_include_directories(runner_common PUBLIC .)
target_link_libraries(runner_common PUBLIC loom m)
loom_source(runner_common)
