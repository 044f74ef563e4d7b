exports_files(["env/build.txt"])
