# A script: copies the header FROM to TO, with baton/ before each include of our own.

file(READ ${FROM} text)
string(REPLACE "#include \"" "#include \"baton/" text "${text}")
file(WRITE ${TO} "${text}")
