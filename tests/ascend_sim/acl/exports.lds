/* LLVM stays private: the process may hold another copy. */
{
  global:
    acl*;
    *kiln*;
  local:
    *;
};
