#!/bin/sh
# An ACP agent that does what the last words of its prompt say. No real one misbehaves on request.
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
update() { send '"method":"session/update","params":{"sessionId":"s","update":'"$1}"; }
say() { update '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}}'; }
forever() { exec perl -e 'print "$ARGV[0]\n" while 1' "$1"; }
while read -r line; do
  id=$(printf %s "$line" | sed 's/.*\("id":[^,}]*\).*/\1/')
  case $line in
    *'"initialize"'*) send "$id"',"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
    *'"session/new"'*) send "$id"',"result":{"sessionId":"s"}' ;;
    *'"session/load"'*) send "$id"',"result":{}' ;;
    *'"session/prompt"'*)
      case $line in
        *'Hang."'*) echo >hanging.txt; exec sleep 600 ;;
        *'Print one endless line."'*) exec cat /dev/zero ;;
        *'Print endless events."'*) forever "$(update '{"sessionUpdate":"from_the_future"}')" ;;
        *'Print endless text."'*) forever "$(say "$(perl -e 'print "la la la. " x 5000')")" ;;
        *'Print something odd."'*) printf 'not JSON \377\n'; update '{"sessionUpdate":"from_the_future"}' ;;
        # As real agents do, it starts a command outside its own process group.
        *'Work."'*) setsid sleep 600 </dev/null >/dev/null 2>&1 & echo $$ >work.txt; sleep 0.4 ;;
      esac
      say 'All is well.\n'
      send "$id"',"result":{"stopReason":"end_turn"}' ;;
    *'"id":'*) send "$id"',"error":{"code":-32601,"message":"no"}' ;;
  esac
done
