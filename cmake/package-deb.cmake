# Where Debian's habits differ from a plain install.
set(data ${CPACK_TEMPORARY_DIRECTORY}/usr/${CPACK_QUERN_DATA_FOLDER})
file(RENAME ${data}/zsh/site-functions ${data}/zsh/vendor-completions)
execute_process(COMMAND gzip -9 --no-name ${data}/man/man1/quern.1 COMMAND_ERROR_IS_FATAL ANY)
