" Colours for the text of a review, whose diff lines start with "> ".
if has('syntax')
  if !exists('g:syntax_on')
    syntax enable
  endif
  syntax clear
  syntax match Comment /^#.*/
  syntax match Statement /^# | .*/
  syntax match gitAgentAdded /^> +.*/
  syntax match gitAgentRemoved /^> -.*/
  syntax match Identifier /^> @@.*/
  syntax match Title /^> \(diff \|+++ b\/\|--- a\/\).*/
  highlight default gitAgentAdded ctermfg=DarkGreen guifg=SeaGreen
  highlight default gitAgentRemoved ctermfg=DarkRed guifg=IndianRed
endif
