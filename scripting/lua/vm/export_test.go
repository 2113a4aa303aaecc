package vm

// CompileWith is Compile with another bound on short cuts.
var CompileWith = compileWith
