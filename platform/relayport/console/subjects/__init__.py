"""One module or package for each subject; see `relayport.console.subject`."""
