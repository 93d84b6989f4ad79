# chop.pl SEED COMMAND...: runs the command, and passes on its output in small pieces.
srand shift;
open my $output, '-|', @ARGV or die "cannot run @ARGV: $!";
while (sysread $output, my $bytes, 65536) {
    while (length $bytes) {
        my $most = length $bytes > 4096 ? 8192 : rand() < 0.7 ? 6 : 300;
        syswrite STDOUT, substr($bytes, 0, 1 + int rand $most, '');
        select undef, undef, undef, 0.0001;
    }
}
close $output;
exit $? >> 8;
