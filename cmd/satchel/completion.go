package main

import (
	"fmt"
	"strings"
)

// completionScripts has a script for each shell. A script asks the program itself, and falls back on file names.
var completionScripts = map[string]string{
	"bash": `_satchel() {
  local IFS=$'\n'
  COMPREPLY=($(satchel __complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _satchel satchel
`,
	"zsh": `#compdef satchel
_satchel() {
  local -a found
  found=(${(f)"$(satchel __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _satchel ]]; then _satchel; else compdef _satchel satchel; fi
`,
	"fish": `function __satchel_words
  set -l current (commandline -ct)
  satchel __complete -- (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c satchel -n '__satchel_words >/dev/null' -f -a '(__satchel_words)'
`,
}

func init() {
	register(command{
		name: "completion", args: "SHELL",
		summary: "Print a completion script for bash, zsh or fish",
		about:   "Put the line for your shell into its start-up file.",
		example: "source <(satchel completion bash)\n" +
			"source <(satchel completion zsh)\n" +
			"satchel completion fish | source",
		run: func(c *invocation) error {
			script, known := completionScripts[c.args[0]]
			if !known {
				return usagef("there is completion for bash, zsh and fish, and none for %q", c.args[0])
			}
			fmt.Fprint(c.stdout, script)
			return nil
		},
	})
	register(command{
		name: "__complete", args: "WORD…", hidden: true,
		summary: "Print what the last word may become, or exit 3 if it is a file's name",
		example: "satchel __complete -- hub cy",
		run:     complete,
	})
}

// complete prints the words that the last argument may become. If it returns errFound, the shell offers file names.
func complete(c *invocation) error {
	last := c.args[len(c.args)-1]
	cmd, _, err := findCommand(c.args[:len(c.args)-1])
	if err != nil {
		return errFound
	}
	var words []string
	if strings.HasPrefix(last, "-") {
		for _, flag := range cmd.flags {
			words = append(words, "--"+flag.Names()[0])
		}
		words = append(words, "--help")
	} else {
		words = wordsOf(cmd.children())
	}
	if len(words) == 0 {
		return errFound
	}
	for _, word := range words {
		if strings.HasPrefix(word, last) {
			c.printf("%s", word)
		}
	}
	return nil
}
