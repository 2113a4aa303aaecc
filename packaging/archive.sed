# Makes moonbase.conf use the folders that an archive has beside it.
s|^dir .*|dir data|
s|^modules-dir .*|modules-dir modules|
