# Clusters run glibc 2.28.
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
