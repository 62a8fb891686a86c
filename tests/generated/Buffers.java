import java.nio.ByteBuffer;
import java.util.ArrayList;

public class Buffers {
    static final ArrayList<ByteBuffer> kept = new ArrayList<>();

    static void makeBuffer() {
        kept.add(ByteBuffer.allocateDirect(20000));
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 5000; i++) {
            makeBuffer();
        }
        System.out.println("/tmp/perf-" + ProcessHandle.current().pid() + ".map");
    }
}
